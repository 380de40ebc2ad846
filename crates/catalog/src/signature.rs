//! An action's parameters: the operation's path, query and body as one flat list, adjusted by the entry.

use serde_json::{Value, json};

use crate::document::{Components, Operation};
use crate::entry::Entry;
use crate::schema::{Kind, Schema};
use arcane_common::json::Json;

/// The parameter that names the host.
pub const HOST: &str = "environmentId";
const HOST_NAME: &str = "environmentName";

/// The parameter by which a caller gives up the data in anonymous volumes. It makes a call destructive.
pub const DROP_ANONYMOUS: &str = "dropAnonymousVolumes";

/// Names that mean the same on every action, which Arcane's parameters must make way for.
const RESERVED: [&str; 4] = ["fields", "detail", "reveal", "confirm"];

/// Lists whose items cannot hold a comma, besides those of IDs and image references.
const NAME_LISTS: [&str; 5] = ["services", "unset", "tags", "permissions", "platforms"];

#[derive(Debug, Default)]
pub struct Signature {
    pub params: Vec<Param>,
    pub body: Option<BodyKind>,
    /// An empty body is left out: it is optional, and may have required members for another verb.
    pub omits_empty_body: bool,
    /// Where arguments go that no parameter names, if they are allowed.
    pub others: Option<Place>,
}

#[derive(Debug, Clone)]
pub struct Param {
    pub name: String,
    pub schema: Schema,
    /// The caller must give it.
    pub required: bool,
    pub default: Option<Value>,
    /// Arcane's name for it.
    pub wire: String,
    pub place: Place,
    /// Arcane's document requires it.
    pub demanded: bool,
    /// Only our own workflows set it.
    pub hidden: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Path,
    /// A list is sent comma-separated.
    Query,
    /// A list is sent as one pair for each item.
    RepeatedQuery,
    /// A member of the body.
    Body,
    /// The body itself, where that is not an object.
    WholeBody,
    /// A member of the JSON text in the entry's `form_part`.
    FormPart,
    /// Names an object for a workflow, and is checked like a path parameter.
    Subject,
    /// Read by our own code and never sent.
    Own,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    Json,
    Form,
    Bytes,
}

impl Signature {
    pub(crate) fn new(
        entry: &Entry,
        operation: Option<&Operation>,
        components: &Components,
    ) -> Self {
        let mut signature = Self::default();
        if let Some(operation) = operation {
            signature.add_path_and_query(entry, operation, components);
            signature.add_body(entry, operation, components);
            if operation.verbs.len() > 1 && !entry.derived {
                signature.params.retain(|param| {
                    param.place == Place::Path || entry.accepts.contains(&param.name)
                });
            }
            signature.add_described(entry, components);
        }
        signature.add_own(entry, components);
        signature.apply_overrides(entry);
        signature
    }

    /// The parameters that a caller may give.
    pub fn visible(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(|param| !param.hidden)
    }

    pub fn get(&self, name: &str) -> Option<&Param> {
        self.params.iter().find(|param| param.name == name)
    }

    /// Whether the action works on one host, as opposed to Arcane as a whole.
    pub fn is_on_host(&self) -> bool {
        self.get(HOST).is_some_and(Param::is_identifier)
    }

    /// The parameters as one JSON Schema.
    pub fn portable(&self) -> Value {
        let properties = self.visible().map(|param| {
            let mut schema = param.schema.portable();
            if let Some(default) = &param.default {
                schema["default"] = default.clone();
            }
            (param.name.clone(), schema)
        });
        let mut schema = json!({"type": "object", "properties": Value::from_iter(properties)});
        let required: Vec<&str> = self.required().collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        if self.others.is_some() {
            schema["additionalProperties"] = true.into();
        }
        schema
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.visible()
            .filter(|param| param.required)
            .map(|param| param.name.as_str())
    }

    /// One line for people and models, required parameters first: `projectId, tail?: integer = 100`.
    pub fn sketch(&self) -> String {
        let (required, optional): (Vec<_>, Vec<_>) =
            self.visible().partition(|param| param.required);
        required
            .into_iter()
            .chain(optional)
            .map(Param::sketch)
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn add_path_and_query(
        &mut self,
        entry: &Entry,
        operation: &Operation,
        components: &Components,
    ) {
        let declared: Vec<Value> = operation
            .parameters()
            .into_iter()
            .map(|p| components.target(&p).unwrap_or(p))
            .collect();
        let mut previous = "";
        for segment in operation.path.split('/') {
            if let Some(wire) = segment
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'))
            {
                let source = declared
                    .iter()
                    .find(|p| p["in"] == "path" && p["name"] == wire);
                let schema = source.map_or(Schema::of(Kind::String), |p| {
                    Schema::read(&p["schema"], components)
                });
                let mut param = self.param(entry, wire, Place::Path, schema, true);
                if ["environments", "agents"].contains(&previous) && self.params.is_empty() {
                    param.name = HOST.to_owned();
                }
                self.params.push(param);
            }
            previous = segment;
        }
        for source in declared.iter().filter(|p| p["in"] == "query") {
            let wire = source.text("name");
            if wire != "action" || operation.verbs.is_empty() {
                let place = if source["explode"] == false {
                    Place::Query
                } else {
                    Place::RepeatedQuery
                };
                let schema = Schema::read(&source["schema"], components);
                self.params
                    .push(self.param(entry, wire, place, schema, source.flag("required")));
            }
        }
    }

    fn add_body(&mut self, entry: &Entry, operation: &Operation, components: &Components) {
        let Some(body) = operation
            .body()
            .map(|body| components.target(&body).unwrap_or(body))
        else {
            return;
        };
        let content = body["content"].as_object().into_iter().flatten();
        let Some((media_type, media)) =
            content.max_by_key(|(media_type, _)| media_type.contains("json"))
        else {
            return;
        };
        let kind = match media_type.as_str() {
            "multipart/form-data" => BodyKind::Form,
            other if other.contains("json") => BodyKind::Json,
            _ => BodyKind::Bytes,
        };
        self.body = Some(kind);
        self.omits_empty_body = !operation.verbs.is_empty() && !body.flag("required");
        let schema = Schema::read(&media["schema"], components);
        match schema.kind {
            _ if kind == BodyKind::Bytes => {}
            Kind::Object | Kind::Any => {
                self.others =
                    (!schema.closed && schema.properties.is_empty()).then_some(Place::Body);
                // In 3.x a request shares its schema with the reply, whose rows say which host they are from.
                let names_host = schema.properties.contains_key(HOST_NAME) && self.is_on_host();
                for (wire, member) in schema.properties {
                    if names_host && [HOST, HOST_NAME].contains(&wire.as_str()) {
                        continue;
                    }
                    let demanded = schema.required.contains(&wire);
                    self.params
                        .push(self.param(entry, &wire, Place::Body, member, demanded));
                }
            }
            _ => self
                .params
                .push(self.param(entry, "items", Place::WholeBody, schema, true)),
        }
    }

    /// The entry's `params` describe the document's parameters, and stand in where it is silent.
    fn add_described(&mut self, entry: &Entry, components: &Components) {
        let in_form = entry.form_part.is_some() && self.body == Some(BodyKind::Form);
        let place = if in_form {
            Some(Place::FormPart)
        } else {
            self.others
        };
        for (name, source) in &entry.params {
            let described = Schema::read(source, components);
            match (
                self.params.iter_mut().find(|param| param.name == *name),
                place,
            ) {
                (Some(param), _) => param.schema.refine(described),
                (None, Some(place)) => {
                    let wire = entry
                        .rename
                        .iter()
                        .find(|(_, ours)| *ours == name)
                        .map_or(name, |(wire, _)| wire);
                    let wire = wire.rsplit('.').next().unwrap_or(wire).to_owned();
                    self.params.push(Param {
                        wire,
                        ..Param::new(name, place, described)
                    });
                }
                (None, None) => {}
            }
        }
    }

    fn add_own(&mut self, entry: &Entry, components: &Components) {
        for name in &entry.takes {
            self.params.push(Param {
                required: true,
                ..Param::new(name, Place::Subject, Schema::of(Kind::String))
            });
        }
        let mut own: Vec<(&str, Value)> = entry
            .own
            .iter()
            .map(|(name, schema)| (name.as_str(), schema.clone()))
            .collect();
        let in_folder =
            json!({"type": "string", "description": "A path inside ARCANE_MCP_FILES_DIR"});
        if entry.upload.is_some() {
            own.push(("file", in_folder.clone()));
        }
        if entry.recreates {
            own.push((
                DROP_ANONYMOUS,
                json!({"type": "boolean", "description": "Give up the data in anonymous volumes"}),
            ));
        }
        if entry.checkpointed {
            own.push((
                "noCheckpoint",
                json!({"type": "boolean", "description": "Go ahead with no way back"}),
            ));
        }
        if entry.saves_data {
            let description = "Mounts to go without, by volume name or path";
            own.push((
                "skipData",
                json!({"type": "array", "items": {"type": "string"}, "description": description}),
            ));
        }
        if entry.download {
            own.extend([
                ("saveAs", in_folder),
                ("overwrite", json!({"type": "boolean"})),
            ]);
        }
        for (name, source) in own {
            // Ours takes the name. Arcane's parameter stays for the workflow to fill.
            for theirs in self.params.iter_mut().filter(|param| param.name == name) {
                (theirs.name, theirs.hidden) = (format!("arcane.{name}"), true);
            }
            let required = name == "saveAs" || (name == "file" && entry.upload.is_some());
            self.params.push(Param {
                required,
                ..Param::new(name, Place::Own, Schema::read(&source, components))
            });
        }
    }

    fn apply_overrides(&mut self, entry: &Entry) {
        for param in &mut self.params {
            let in_body = matches!(param.place, Place::Body | Place::WholeBody);
            let optional = (in_body && (entry.fill || entry.merge.is_some()))
                || (param.name == HOST && param.is_identifier());
            let by_upload = entry.upload.is_some() && param.wire == "uploadId";
            param.hidden |= param.schema.binary || by_upload || entry.hide.contains(&param.name);
            param.schema.splits_at_commas = NAME_LISTS.contains(&param.name.as_str())
                || ["Ids", "Refs"].iter().any(|end| param.name.ends_with(end));
            // Arcane ignores an order that it does not know.
            if param.wire == "order" && !in_body && param.schema.choices.is_empty() {
                param.schema.choices = vec!["asc".into(), "desc".into()];
            }
            param.default = entry.defaults.get(&param.name).cloned();
            param.required = entry.require.contains(&param.name)
                || (param.required && !optional && !param.hidden && param.default.is_none());
        }
    }

    /// A parameter of Arcane's, under the name that the entry gives it or that avoids a clash.
    fn param(
        &self,
        entry: &Entry,
        wire: &str,
        place: Place,
        schema: Schema,
        demanded: bool,
    ) -> Param {
        let prefix = match place {
            Place::Path => "path",
            Place::Query | Place::RepeatedQuery => "query",
            _ => "body",
        };
        let renamed = entry
            .rename
            .get(&format!("{prefix}.{wire}"))
            .or_else(|| entry.rename.get(wire));
        let mut name = renamed.map_or(wire, String::as_str).to_owned();
        let mut hidden = false;
        if RESERVED.contains(&name.as_str()) || self.get(&name).is_some() {
            hidden = entry.hide.contains(&name);
            name = format!("{prefix}{}", capitalised(&name));
        }
        Param {
            wire: wire.to_owned(),
            required: demanded,
            demanded,
            hidden,
            ..Param::new(&name, place, schema)
        }
    }
}

impl Param {
    fn new(name: &str, place: Place, schema: Schema) -> Self {
        let (name, wire) = (name.to_owned(), name.to_owned());
        Self {
            name,
            wire,
            place,
            schema,
            required: false,
            demanded: false,
            hidden: false,
            default: None,
        }
    }

    /// Whether it says which object the action is about.
    pub fn is_identifier(&self) -> bool {
        matches!(self.place, Place::Path | Place::Subject)
    }

    pub fn sketch(&self) -> String {
        let mut text = format!("{}{}", self.name, if self.required { "" } else { "?" });
        if self.schema.kind != Kind::String || !self.schema.choices.is_empty() {
            text += &format!(": {}", self.schema.sketch());
        }
        if let Some(default) = self.default.as_ref().filter(|default| **default != false) {
            text += &format!(" = {}", arcane_common::json::plain(default));
        }
        text
    }
}

impl Schema {
    /// Takes from an entry's schema what the document leaves unsaid.
    fn refine(&mut self, described: Schema) {
        if self.kind == Kind::Any {
            *self = described;
            return;
        }
        if !described.description.is_empty() {
            self.description = described.description;
        }
        if self.choices.is_empty() {
            self.choices = described.choices;
        }
    }
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

//! Writes the members that replies have in any description, so that the masks can tell a new one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcane_harness::described::{Description, kind};
use serde_json::Value;

const HEADER: &str = "\
# The members of Arcane's replies in every description that has been reviewed. `cargo xtask descriptions` writes this.
#
# A line is a shape and its members, or an operation and the shape of its reply. `*` is any key, and `?` any value.
";

/// What the descriptions allow at one place.
type Schemas<'d> = Vec<(&'d Description, &'d Value)>;

#[derive(Default)]
struct Table {
    /// The name of the shape that was made of these schemas.
    names: HashMap<String, String>,
    shapes: BTreeMap<String, String>,
    /// The names that have been given out again, which therefore have to stay.
    reused: BTreeSet<String>,
}

pub fn table(descriptions: &[Description]) -> String {
    let operations: BTreeSet<&str> = descriptions
        .iter()
        .flat_map(Description::operations)
        .collect();
    let (mut table, mut text) = (Table::default(), HEADER.to_owned());
    for operation in operations {
        let replies: Vec<(&Description, Value)> = descriptions
            .iter()
            .filter_map(|description| Some((description, description.reply(operation)?)))
            .collect();
        let schemas = replies.iter().map(|(owner, reply)| (*owner, reply));
        let shape = table.shape(&format!("{operation}.reply"), schemas.collect());
        text += &format!("{operation} = {}\n", shape.as_deref().unwrap_or("?"));
    }
    let shapes = table.shapes.iter();
    text.extend(shapes.map(|(name, members)| format!("{name}:{members}\n")));
    text
}

impl Table {
    /// The name of the shape that has the members of all `schemas`. Nothing for a scalar.
    fn shape(&mut self, place: &str, schemas: Schemas) -> Option<String> {
        let mut name = place;
        let (mut members, mut is_open) = (BTreeMap::<&str, Schemas>::new(), false);
        let mut key = BTreeSet::new();
        for (description, mut schema) in schemas {
            while kind(description.resolve(schema)) == "array" {
                schema = &description.resolve(schema)["items"];
            }
            let target = schema["$ref"].as_str().and_then(|to| to.rsplit('/').next());
            name = target.unwrap_or(name);
            let schema = description.resolve(schema);
            key.insert(format!("{} {schema}", description.version));
            is_open |= kind(schema).is_empty();
            let named = schema["properties"].as_object().into_iter().flatten();
            let any = Some(&schema["additionalProperties"]).filter(|any| any.is_object());
            for (name, member) in named
                .map(|(name, member)| (name.as_str(), member))
                .chain(any.map(|any| ("*", any)))
            {
                members.entry(name).or_default().push((description, member));
            }
        }
        if members.is_empty() {
            return is_open.then(|| "?".to_owned());
        }
        let key = String::from_iter(key);
        if let Some(known) = self.names.get(&key) {
            self.reused.insert(known.clone());
            return Some(known.clone());
        }
        let mut name = name.replace(' ', "");
        while self.shapes.contains_key(&name) {
            name.push('\'');
        }
        // It is named before its members are, since it may be one of them.
        self.names.insert(key.clone(), name.clone());
        self.shapes.insert(name.clone(), String::new());
        let line: String = members
            .into_iter()
            .map(|(member, schemas)| match self.shape(member, schemas) {
                Some(shape) => format!(" {member}={shape}"),
                None => format!(" {member}"),
            })
            .collect();
        let twin = self.shapes.iter().find(|(_, other)| **other == line);
        match twin.map(|(twin, _)| twin.clone()) {
            Some(twin) if !self.reused.contains(&name) => {
                self.shapes.remove(&name);
                self.names.insert(key, twin.clone());
                Some(twin)
            }
            _ => {
                self.shapes.insert(name.clone(), line);
                Some(name)
            }
        }
    }
}

//! The prompts: the order of the steps for one container, project, image, volume or service.

use arcane_catalog::HOST;
use arcane_catalog::Policy;
use arcane_common::Object;
use arcane_common::text::shorten;
use rmcp::ErrorData;
use serde_json::{Value, json};

use super::guides::{self, Guide};
use super::protocol::Outcome;
use super::tenant::Tenant;

const MAX_IDENTIFIER_CHARS: usize = 1_000;
const MAX_TEXT_CHARS: usize = 2_000;

pub struct Prompt {
    pub name: &'static str,
    description: &'static str,
    /// Apart from the host, which every prompt takes.
    arguments: &'static [Argument],
    /// Without these actions the prompt is not offered.
    needs: &'static [&'static str],
    steps: &'static str,
    guide: Option<Guide>,
}

pub struct Argument {
    pub name: &'static str,
    description: &'static str,
    required: bool,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Identifier,
    /// Identifiers with commas between.
    List,
    Text,
}

const fn required(name: &'static str, description: &'static str) -> Argument {
    Argument {
        name,
        description,
        required: true,
        kind: Kind::Identifier,
    }
}

const fn optional(name: &'static str, description: &'static str, kind: Kind) -> Argument {
    Argument {
        name,
        description,
        required: false,
        kind,
    }
}

const ON_HOST: Argument = optional(
    HOST,
    "The host; the default one if left out",
    Kind::Identifier,
);

const PROMPTS: [Prompt; 5] = [
    Prompt {
        name: "diagnose_container",
        description: "Find out why a container crashes, is unhealthy or misbehaves",
        arguments: &[
            required("containerId", "The container's name or ID"),
            optional("symptom", "What you noticed", Kind::Text),
        ],
        needs: &["container.diagnose"],
        steps: "Find out what is wrong with this container.\n\n\
            1. Run `container.diagnose {containerId}`.\n\
            2. If it has no finding, search its log with `container.logs {containerId, grep, context}`, and see what changed with `fleet.changes {since}`.\n\
            3. Tell me the cause and how sure it is, or that none is shown, and propose a fix. Change nothing until I agree.",
        guide: Some(guides::DIAGNOSE),
    },
    Prompt {
        name: "update_project_images",
        description: "Update a project's images, verify them, and roll back if they fail",
        arguments: &[
            required("projectId", "The project's name or ID"),
            optional("services", "Only these, with commas between", Kind::List),
        ],
        needs: &["project.upgrade"],
        steps: "Update the images of this project.\n\n\
            1. See how it runs now with `project.diagnose {projectId}`, and what is pending with `project.updates {projectId}`.\n\
            2. Tell me what would change, and that the project stops while its data is saved.\n\
            3. Once I agree, run `project.upgrade {projectId, services}`, and `activity.wait {activityId}` while it answers running.\n\
            4. Tell me whether it was upgraded or rolled back, and for how long it was watched.",
        guide: Some(guides::UPDATE),
    },
    Prompt {
        name: "security_report",
        description: "Report the risky settings and known vulnerabilities of a host or an image",
        arguments: &[
            optional("imageId", "One image, by tag or ID", Kind::Identifier),
            optional(
                "severity",
                "Any of CRITICAL, HIGH, MEDIUM, LOW and UNKNOWN, with commas between",
                Kind::List,
            ),
        ],
        needs: &["vulnerability.list", "vulnerability.list_for_image"],
        steps: "Write me a security report. Change nothing.\n\n\
            1. Unless I name one image, run `fleet.audit {environmentId}` for risky settings.\n\
            2. Read the stored findings with `vulnerability.list {severity}`, or for one image with \
            `vulnerability.list_for_image {imageId, severity}`. If I name no severity, take CRITICAL and HIGH.\n\
            3. An image that was never scanned is not clean. Say how many there are, and offer `vulnerability.scan {imageId}`.\n\
            4. Give the worst first, each with where it is and what would mend it.",
        guide: None,
    },
    Prompt {
        name: "backup_volume",
        description: "Back up a volume and check the backup",
        arguments: &[required("volumeName", "The volume's exact name")],
        needs: &["volume_backup.create"],
        steps: "Back up this volume.\n\n\
            1. See what uses it with `volume.usage {volumeName}`. If that is a database, ask me whether to stop it meanwhile.\n\
            2. Run `volume_backup.create {volumeName}`, and start again whatever you stopped.\n\
            3. Check the contents with `volume_backup.files {backupId}`, and tell me the backup's ID and size.",
        guide: Some(guides::BACK_UP),
    },
    Prompt {
        name: "rollback_service",
        description: "Return a swarm service to its previous version",
        arguments: &[required("serviceId", "The service's name or ID")],
        needs: &["swarm_service.get", "swarm_service.rollback"],
        steps: "Roll this swarm service back.\n\n\
            1. Read it with `swarm_service.get {serviceId}` and its tasks with `swarm_service.tasks {serviceId}`, and tell me what runs now.\n\
            2. Once I agree, run `swarm_service.rollback {serviceId}`. It returns at once, and a second one would undo it.\n\
            3. Read the service again until its update status shows that the rollback has ended, and check that its tasks run.",
        guide: None,
    },
];

impl Prompt {
    pub fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().chain([&ON_HOST])
    }
}

pub fn offered(policy: &Policy) -> impl Iterator<Item = &'static Prompt> {
    PROMPTS
        .iter()
        .filter(|prompt| !prompt.needs.iter().any(|id| policy.excludes(id)))
}

pub fn find(policy: &Policy, name: &str) -> Outcome<&'static Prompt> {
    offered(policy)
        .find(|prompt| prompt.name == name)
        .ok_or_else(|| invalid(format!("There is no prompt {:?}.", shorten(name, 80))))
}

pub fn list(policy: &Policy) -> Value {
    let argument = |argument: &Argument| json!({"name": argument.name, "description": argument.description, "required": argument.required});
    let prompt = |prompt: &Prompt| json!({"name": prompt.name, "description": prompt.description, "arguments": prompt.arguments().map(argument).collect::<Value>()});
    offered(policy).map(prompt).collect()
}

pub fn get(tenant: &Tenant, name: &str, given: &Object) -> Outcome<Value> {
    tenant.admit()?;
    let prompt = find(tenant.session.policy(), name)?;
    if let Some(stray) = given
        .keys()
        .find(|name| !prompt.arguments().any(|argument| argument.name == *name))
    {
        return Err(invalid(format!(
            "{name} has no argument {:?}.",
            shorten(stray, 80)
        )));
    }
    let mut values = String::new();
    for argument in prompt.arguments() {
        // The host is always named, because `fleet.audit` would otherwise take them all.
        let default =
            (argument.name == HOST).then(|| tenant.session.config().default_environment.clone());
        if let Some(value) = argument.read(given)?.or(default) {
            // As JSON, a value cannot pass for one of the steps.
            values += &format!("- {}: {}\n", argument.name, json!(value));
        }
    }
    let text = format!(
        "{}\n\nUse these values:\n{values}\n{}",
        prompt.steps,
        tenant.surface.how_to_call()
    );
    let guide = prompt.guide.as_ref().map(|guide| {
        json!({"type": "resource", "resource": {"uri": guide.uri(), "mimeType": guides::MIME_TYPE, "text": guide.text(tenant.surface)}})
    });
    let contents = [json!({"type": "text", "text": text})]
        .into_iter()
        .chain(guide);
    Ok(
        json!({"description": prompt.description, "messages": contents.map(|content| json!({"role": "user", "content": content})).collect::<Value>()}),
    )
}

/// Whether a prompt takes the text as an identifier.
pub fn is_identifier(text: &str) -> bool {
    (1..=MAX_IDENTIFIER_CHARS).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-:/@".contains(c))
}

impl Argument {
    fn read(&self, given: &Object) -> Outcome<Option<String>> {
        let text = match given.get(self.name) {
            None | Some(Value::Null) => "",
            Some(value) => value
                .as_str()
                .ok_or_else(|| invalid(format!("{} must be text.", self.name)))?
                .trim(),
        };
        let items: Vec<&str> = text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect();
        match self.kind {
            _ if text.is_empty() && self.required => {
                Err(invalid(format!("{} is required.", self.name)))
            }
            _ if text.is_empty() => Ok(None),
            Kind::Text if text.chars().count() <= MAX_TEXT_CHARS => Ok(Some(text.to_owned())),
            Kind::Text => Err(invalid(format!(
                "{} is over the limit of {MAX_TEXT_CHARS} characters.",
                self.name
            ))),
            Kind::Identifier if is_identifier(text) => Ok(Some(text.to_owned())),
            Kind::List if !items.is_empty() && items.iter().all(|item| is_identifier(item)) => {
                Ok(Some(items.join(",")))
            }
            _ => Err(invalid(format!(
                "{} may hold only letters, digits and ._-:/@",
                self.name
            ))),
        }
    }
}

fn invalid(message: String) -> ErrorData {
    ErrorData::invalid_params(message, None)
}

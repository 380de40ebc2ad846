//! The allow-list for JSON that nobody has reviewed: requests, and the replies of new operations.

use super::{Names, Shape, is_one_of, last_word, look_up};
use crate::positions::Kind;

/// How a string under some key is treated.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    /// Shown if it has this shape.
    Shaped(Shape),
    /// A URL: the host is shown, and the path if the key says that it is public.
    Link { public: bool },
    /// Free text.
    Text,
    /// A phrase that is scrubbed too, since a build reports each line of its output as a status.
    Status,
    /// A few lines of a file.
    Snippet,
}

/// The treatment of a string under this key. `None` means that it is masked.
pub(crate) fn field(key: &str) -> Option<Field> {
    // `DB_NAME` or `X-Api-Version` is somebody's data, not a field of Arcane's.
    if key.contains(['-', '.'])
        || (key.len() > 3 && !key.contains(|c: char| c.is_ascii_lowercase()))
    {
        return Names::Options.shape(key).map(Field::Shaped);
    }
    let word = last_word(key);
    let owner = key[..key.len() - word.len()].trim_end_matches('_');
    if is_one_of(word, &["id", "ids"]) {
        // A session's ID is a credential, so the thing identified has to be listed too.
        let is_listed = owner.is_empty() || is_one_of(last_word(owner), IDENTIFIED);
        return is_listed.then_some(Field::Shaped(Shape::Identifier));
    }
    if is_one_of(word, &["url", "urls", "uri", "uris", "endpoint", "proxy"]) {
        let public = ["oidc", "issuer", "icon", "release", "base"]
            .iter()
            .any(|start| owner.starts_with(start));
        return Some(Field::Link { public });
    }
    look_up(WHOLE_KEYS, key).or_else(|| look_up(LAST_WORDS, word))
}

/// The shape of each member of a map whose keys are the caller's: an upgrade's tags, and where variables are copied from.
pub(crate) fn of_members(key: &str) -> Option<Shape> {
    match key {
        "tags" => Some(Shape::Tag),
        "copy" => Some(Shape::Names),
        _ => None,
    }
}

/// The structure that a key is known to hold.
pub(crate) fn structure(key: &str) -> Option<Kind> {
    look_up(WHOLE_STRUCTURES, key).or_else(|| look_up(STRUCTURES, last_word(key)))
}

#[rustfmt::skip]
const IDENTIFIED: &[&str] = &[
    "activity", "agent", "backup", "batch", "build", "client", "config", "container", "cve", "destination",
    "endpoint", "environment", "event", "ignore", "image", "infra", "instance", "job", "network", "node",
    "pod", "policy", "project", "registry", "repository", "resource", "role", "run", "service", "snapshot",
    "stack", "sync", "target", "task", "template", "upload", "user", "volume", "vulnerability", "webhook",
];

#[rustfmt::skip]
const WHOLE_KEYS: &[(Field, &[&str])] = &[
    (Field::Snippet, &["find", "replace"]),
    (Field::Text, &["search", "query", "term", "grep", "pattern", "filter", "contains", "symptom"]),
    (Field::Shaped(Shape::Identifier), &[
        "user", "group", "groupBy", "fields", "unset", "binds", "mounts", "links", "aliases", "capAdd",
        "capDrop", "capabilityAdd", "capabilityDrop", "dns", "tail", "archived", "inUse", "updates",
        "standalone", "rollback", "environment", "remote", "start", "end", "os", "arch", "architecture",
        "entitlements", "audiences", "trivySecurityOpts", "trivyIgnore", "sshHostKeyVerification", "gitRepo",
    ]),
];

#[rustfmt::skip]
const LAST_WORDS: &[(Field, &[&str])] = &[
    (Field::Text, &[
        "message", "messages", "error", "errors", "warning", "warnings", "reason", "detail", "description",
        "title", "summary", "comment", "notes", "hint", "step", "output", "log", "logs", "line", "lines",
    ]),
    (Field::Status, &["status", "state"]),
    (Field::Shaped(Shape::Phrase), &[
        "name", "names", "username", "filename", "author", "at", "time", "timestamp",
        "date", "created", "updated", "since", "until", "duration", "interval", "schedule", "path", "paths",
        "file", "files", "dir", "directory", "source", "target", "destination", "mountpoint", "scopes",
        "color", "containers", "constraints",
    ]),
    (Field::Shaped(Shape::Identifier), &[
        "image", "images", "ref", "refs", "digest", "digests", "tag", "tags", "repository", "repositories",
        "registry", "version", "commit", "branch", "revision", "platform", "platforms", "container",
        "project", "projects", "service", "services", "volume", "volumes", "network", "networks", "node",
        "nodes", "stack", "namespace", "unit", "host", "hosts", "hostname", "address", "addr", "addrs", "ip",
        "subnet", "gateway", "range", "port", "ports", "protocol", "type", "kind", "mode", "policy", "driver",
        "provider", "scope", "action", "phase", "level", "severity", "health", "signal", "sort", "order",
        "role", "availability", "condition", "isolation", "format", "method", "strategy", "region", "bucket",
        "permission", "permissions", "email", "locale", "theme", "shell", "claim", "category", "deleted",
        "pruned",
    ]),
    (Field::Shaped(Shape::Number), &[
        "timeout", "days", "entries", "restarts", "window", "size", "mb", "sec", "seconds", "limit", "count",
        "activities", "replicas", "memory", "cpus", "uid", "gid",
    ]),
];

#[rustfmt::skip]
const WHOLE_STRUCTURES: &[(Kind, &[&str])] = &[
    (Kind::Compose, &["composeContent", "overrideContent", "dockerCompose", "renderedCompose", "compose", "yaml"]),
    (Kind::Variables, &["envContent", "envVars", "environment", "buildArgs", "set"]),
    (Kind::Command, &["test", "dockerRun", "dockerfileInline", "processes", "changes"]),
];

#[rustfmt::skip]
const STRUCTURES: &[(Kind, &[&str])] = &[
    (Kind::Variables, &["env", "variables"]),
    (Kind::Labels, &["labels"]),
    (Kind::Options, &["annotations", "headers", "opts", "options"]),
    (Kind::Command, &["command", "cmd", "entrypoint", "args"]),
];

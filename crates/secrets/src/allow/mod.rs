//! The allow-lists. A value at a secret-bearing position is shown only if its name is listed here
//! and the value has the shape that goes with the name.

pub(crate) mod fields;
mod labels;
mod shape;

pub(crate) use labels::is_public_label;
pub(crate) use shape::Shape;

use crate::positions::Kind;
use crate::text::words::is_upper_name;

/// The families of named values, each with its own list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Names {
    Variables,
    Labels,
    Options,
}

impl Kind {
    /// The allow-list for a kind that is a set of named values.
    pub(crate) fn names(self) -> Option<Names> {
        match self {
            Kind::Variables => Some(Names::Variables),
            Kind::Labels => Some(Names::Labels),
            Kind::Options | Kind::LogOptions => Some(Names::Options),
            _ => None,
        }
    }
}

impl Names {
    /// The shape that a value needs in order to be shown under this name.
    pub(crate) fn shape(self, name: &str) -> Option<Shape> {
        match self {
            Names::Variables => variable(name),
            Names::Labels => labels::shape(name),
            Names::Options => option(name),
        }
    }
}

/// Whether a value may be shown under a name that asks for `shape`, or that is not listed.
pub(crate) fn shows(shape: Option<Shape>, value: &str) -> bool {
    shape.is_some_and(|shape| shape.fits(value))
        || value.is_empty()
        || is_one_of(
            value,
            &["true", "false", "yes", "no", "on", "off", "0", "1"],
        )
        || is_bare_reference(value)
}

/// Logging options that set size, rotation or the tag.
pub(crate) fn is_public_log_option(name: &str) -> bool {
    matches!(
        name,
        "max-size" | "max-file" | "max-buffer-size" | "compress" | "tag"
    )
}

/// Whether the value of a command's flag is not worth removing from logs.
pub(crate) fn is_harmless_argument(flag: &str, value: &str) -> bool {
    let names_something = is_one_of(
        last_word(flag),
        &["user", "username", "name", "dbname", "database", "db"],
    );
    shows(
        if names_something {
            Some(Shape::Word)
        } else {
            variable(flag)
        },
        value,
    )
}

/// Splits `NAME=value`, and also the `NAME: value` and `NAME value` that people write by mistake.
/// A lone word is a variable that is passed through if it looks like one, else a stray value.
pub(crate) fn split_assignment(entry: &str) -> (&str, &str) {
    match entry.find(['=', ':', ' ', '\t', '\n']) {
        Some(end) => (&entry[..end], &entry[end + 1..]),
        None if is_upper_name(entry) => (entry, &entry[entry.len()..]),
        None => (&entry[..0], entry),
    }
}

/// `${NAME}`. Without braces only `$UPPER_CASE` counts, since a password can start with `$`.
fn is_bare_reference(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else {
        return false;
    };
    match name
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
    {
        Some(name) => is_upper_name(&name.to_ascii_uppercase()),
        None => is_upper_name(name),
    }
}

/// Variables that are listed by their whole name.
const WHOLE_NAMES: &[(Shape, &[&str])] = &[
    (Shape::Locale, &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE"]),
    (Shape::Host, &["NO_PROXY"]),
    (
        Shape::Word,
        &["TERM", "DEBIAN_FRONTEND", "COMPOSE_PROJECT_NAME"],
    ),
    (
        Shape::Word,
        &[
            "POSTGRES_DB",
            "MYSQL_DATABASE",
            "MARIADB_DATABASE",
            "DB_NAME",
            "DB_DATABASE",
        ],
    ),
    (
        Shape::Word,
        &[
            "POSTGRES_USER",
            "MYSQL_USER",
            "MARIADB_USER",
            "DB_USER",
            "DB_USERNAME",
        ],
    ),
    (
        Shape::Names,
        &[
            "COMPOSE_FILE",
            "COMPOSE_PROFILES",
            "NVIDIA_VISIBLE_DEVICES",
            "NVIDIA_DRIVER_CAPABILITIES",
        ],
    ),
];

/// Variables that are listed by the last word of their name, as `DB_HOST` is by `HOST`.
const LAST_WORDS: &[(Shape, &[&str])] = &[
    (Shape::Zone, &["TZ", "TIMEZONE"]),
    (Shape::Port, &["PORT", "PGPORT"]),
    (
        Shape::Number,
        &[
            "PUID", "PGID", "UID", "GID", "UMASK", "WORKERS", "THREADS", "REPLICAS", "RETRIES",
        ],
    ),
    (
        Shape::Number,
        &[
            "TIMEOUT", "INTERVAL", "TTL", "SIZE", "LIMIT", "MEMORY", "DAYS", "SECONDS",
        ],
    ),
    (
        Shape::Number,
        &["DELAY", "PARALLELISM", "CONCURRENCY", "CPUS"],
    ),
    (Shape::Level, &["LEVEL", "LOGLEVEL"]),
    (
        Shape::Host,
        &[
            "HOST", "HOSTS", "HOSTNAME", "PGHOST", "DOMAIN", "DOMAINS", "ADDR", "ADDRESS", "IP",
        ],
    ),
    (Shape::Url, &["URL", "URI", "ENDPOINT", "ORIGIN", "PROXY"]),
    (
        Shape::Path,
        &[
            "PATH",
            "DIR",
            "DIRECTORY",
            "FOLDER",
            "FILE",
            "HOME",
            "ROOT",
            "LOCATION",
            "PGDATA",
            "SHELL",
        ],
    ),
    (Shape::Version, &["VERSION", "MAJOR", "TAG"]),
    (Shape::Image, &["IMAGE"]),
    (
        Shape::Word,
        &[
            "ENV",
            "ENVIRONMENT",
            "MODE",
            "DRIVER",
            "TYPE",
            "FORMAT",
            "SCHEME",
            "PROTOCOL",
            "POLICY",
            "NETWORK",
        ],
    ),
    (Shape::Locale, &["LOCALE"]),
    (Shape::Schedule, &["CRON", "SCHEDULE"]),
];

fn variable(name: &str) -> Option<Shape> {
    look_up(WHOLE_NAMES, name).or_else(|| look_up(LAST_WORDS, last_word(name)))
}

/// Options of volume, network and logging drivers, and of notification providers.
fn option(name: &str) -> Option<Shape> {
    match name {
        "device" => Some(Shape::Path),
        "o" => Some(Shape::MountOptions),
        "tag" => Some(Shape::Phrase),
        "max-file" => Some(Shape::Number),
        "type" | "parent" => Some(Shape::Names),
        _ if name.starts_with("com.docker.network.") => Some(Shape::Names),
        _ => variable(name),
    }
}

fn look_up<T: Copy>(table: &[(T, &[&str])], word: &str) -> Option<T> {
    table
        .iter()
        .find(|(_, words)| is_one_of(word, words))
        .map(|&(found, _)| found)
}

fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The last word of `DB_HOST`, `log-level`, `smtpHost` or `imageID`.
fn last_word(name: &str) -> &str {
    let bytes = name.as_bytes();
    let starts_word = |i: &usize| {
        matches!(bytes[i - 1], b'_' | b'-' | b'.')
            || (bytes[*i].is_ascii_uppercase()
                && (bytes[i - 1].is_ascii_lowercase() || bytes[i - 1].is_ascii_digit()))
    };
    &name[(1..bytes.len()).rfind(starts_word).unwrap_or(0)..]
}

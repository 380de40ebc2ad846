//! The variables whose values may be shown. Flags and options go by the same names.

use super::{Shape, last_word, look_up};
use crate::text::names;

pub(super) fn shape(name: &str) -> Option<Shape> {
    let word = last_word(name);
    let is_end = |ending: &&str| {
        word.len() > ending.len()
            && word.as_bytes()[word.len() - ending.len()..].eq_ignore_ascii_case(ending.as_bytes())
    };
    let by_ending = || {
        ENDINGS
            .iter()
            .find(|(_, endings)| endings.iter().any(is_end))
            .map(|&(shape, _)| shape)
    };
    look_up(WHOLE_NAMES, name)
        .or_else(|| look_up(LAST_WORDS, word))
        .or_else(by_ending)
        // `PASSWORD_DB` is no database's name.
        .filter(|_| !names::is_secret(name))
}

#[rustfmt::skip]
const WHOLE_NAMES: &[(Shape, &[&str])] = &[
    (Shape::Locale, &["LC_ALL", "LC_CTYPE"]),
    (Shape::Host, &["NO_PROXY"]),
    (Shape::Word, &["TERM", "DEBIAN_FRONTEND", "RUST_BACKTRACE"]),
    (Shape::Path, &["PGDATA"]),
    (Shape::Names, &["COMPOSE_FILE", "COMPOSE_PROFILES", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES", "DOCKER_MODS"]),
    (Shape::Number, &["USER_ID", "GROUP_ID"]),
];

/// By the last word of the name, as `DB_HOST` is by `HOST`.
#[rustfmt::skip]
const LAST_WORDS: &[(Shape, &[&str])] = &[
    (Shape::Zone, &["TZ", "TIMEZONE", "ZONE"]),
    (Shape::Port, &["PORT"]),
    (Shape::Number, &[
        "PUID", "PGID", "UID", "GID", "UMASK", "WORKERS", "THREADS", "PROCESSES", "REPLICAS", "RETRIES", "TRIES", "ATTEMPTS",
        "TIMEOUT", "INTERVAL", "TTL", "DELAY", "DURATION", "PERIOD", "AGE", "TIME", "LIFETIME", "EXPIRY", "EXPIRATION",
        "RETENTION", "DAYS", "HOURS", "MINUTES", "SECONDS", "MS", "SIZE", "LIMIT", "MEMORY", "BYTES", "MB", "GB",
        "LENGTH", "WIDTH", "HEIGHT", "DEPTH", "COUNT", "MAX", "MIN", "RATE", "THRESHOLD", "PRIORITY", "CAPACITY",
        "CONNECTIONS", "PARALLELISM", "CONCURRENCY", "CPUS",
    ]),
    (Shape::Level, &["LEVEL", "LOG", "VERBOSITY"]),
    (Shape::Host, &[
        "HOST", "HOSTS", "HOSTNAME", "DOMAIN", "DOMAINS", "FQDN", "ADDR", "ADDRESS", "ADDRESSES", "IP", "IPS", "SERVER",
        "SERVERS", "LISTEN", "BIND", "DNS", "RESOLVERS", "GATEWAY", "SUBNET", "SUBNETS", "CIDR", "PROXIES", "NETWORK",
        "NETWORKS",
    ]),
    (Shape::Url, &["URL", "URLS", "URI", "ENDPOINT", "ORIGIN", "ORIGINS", "PROXY", "ISSUER", "SITE", "REDIS", "BROKER"]),
    (Shape::Path, &[
        "PATH", "DIR", "DIRECTORY", "FOLDER", "FILE", "FILENAME", "HOME", "ROOT", "LOCATION", "SHELL", "DATA", "CACHE",
        "CONFIG", "STORAGE", "VOLUME", "MOUNT", "SOCKET", "WORKSPACE",
    ]),
    (Shape::Version, &["VERSION", "MAJOR", "RELEASE"]),
    (Shape::Tag, &["TAG", "BRANCH"]),
    (Shape::Image, &["IMAGE"]),
    (Shape::Icon, &["ICON", "LOGO", "FAVICON"]),
    (Shape::Name, &["NAME", "USER", "DB", "DATABASE", "SCHEMA", "BUCKET", "REGION", "GROUP", "INTERFACE", "IFACE"]),
    (Shape::Email, &["EMAIL", "MAIL", "FROM"]),
    (Shape::Word, &[
        "ENV", "ENVIRONMENT", "MODE", "DRIVER", "TYPE", "FORMAT", "SCHEME", "PROTOCOL", "PROTO", "POLICY", "PROVIDER",
        "BACKEND", "ENGINE", "CONNECTION", "TRANSPORT", "METHOD", "STRATEGY", "PLATFORM", "THEME", "CHANNEL", "CHARSET",
    ]),
    (Shape::Locale, &["LOCALE", "LANG", "LANGUAGE"]),
    (Shape::Schedule, &["CRON", "SCHEDULE"]),
];

/// These also count at the end of a longer word, as in `PGHOST` and `SITEURL`.
const ENDINGS: &[(Shape, &[&str])] = &[
    (Shape::Port, &["PORT"]),
    (Shape::Host, &["HOST", "PROXIES"]),
    (Shape::Url, &["URL"]),
    (Shape::Path, &["PATH", "DIR", "FILE"]),
    (Shape::Name, &["NAME", "USER", "DATABASE"]),
    (Shape::Number, &["SIZE", "TIMEOUT", "DAYS"]),
    (Shape::Level, &["LEVEL"]),
];

//! What a harmless value looks like.

use super::{argument, is_one_of};
use crate::text::words::{has_mixed_run, has_token};
use crate::text::{leading, url};

/// No listed shape needs more, and the bound keeps every test cheap.
const LONGEST: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Any,
    /// An ID, digest or other single word that a program made up.
    Identifier,
    /// A line of display text: `Up 9 seconds`.
    Phrase,
    /// `nginx:1.27`, `ghcr.io/me/app@sha256:…`
    Image,
    /// `web,websecure`, `auth@file`
    Names,
    /// `production`, `json-file`
    Word,
    /// A user's, a database's or a site's name: `app_user`, `n8n`, `My Blog`
    Name,
    Email,
    /// `16-alpine`, `sha-1a2b3c4`
    Tag,
    /// A picture's name, path or URL.
    Icon,
    /// The first word of a command.
    Program,
    /// A later one that nothing announces: a figure, an address, a file or a well-known subcommand.
    Argument,
    /// A path or a short number.
    Figure,
    /// `1000`, `30s`, `512M`
    Number,
    Port,
    Level,
    Zone,
    Locale,
    /// Host names, addresses or networks, each with an optional port.
    Host,
    /// A URL whose path has only well-known words, since webhooks keep their secret there. A database may be named.
    Url,
    Path,
    Version,
    /// A cron expression.
    Schedule,
    /// A Traefik rule that matches on nothing but host, path, method and address.
    RoutingRule,
    /// `addr=nas,nfsvers=4,rw`
    MountOptions,
}

impl Shape {
    pub(crate) fn fits(self, value: &str) -> bool {
        match self {
            Shape::Any => true,
            _ if value.len() > LONGEST => false,
            Shape::Identifier => is_made_of(value, "._-:/@+,*#"),
            Shape::Phrase => !value.contains(|c: char| c.is_control() || c == '='),
            Shape::Image => is_image(value),
            Shape::Url => {
                value.split(',').all(is_url)
                    || is_route(value)
                    || (value.contains('.') && is_host(value))
            }
            Shape::Host => {
                is_url(value)
                    || is_email(value)
                    || value.split(',').all(|host| is_host(host.trim()))
            }
            _ if has_token(value) => false,
            Shape::Names => is_made_of(value, "._-:/@, "),
            Shape::Word => is_word(value),
            Shape::Name => is_name(value) || is_email(value),
            Shape::Email => is_email(value),
            Shape::Tag => {
                is_version(value)
                    || (!value.contains(char::is_uppercase) && is_made_of(value, "._-/"))
            }
            Shape::Icon => is_icon(value),
            Shape::Program => argument::is_program(value),
            Shape::Argument => argument::is_argument(value),
            Shape::Figure => argument::is_figure(value),
            Shape::Number => is_number(value),
            Shape::Port => value.trim_start_matches(':').parse::<u16>().is_ok(),
            Shape::Level => is_one_of(value, LEVELS) || value.parse::<u8>().is_ok(),
            Shape::Zone => is_zone(value),
            Shape::Locale => value.split(':').all(is_locale),
            Shape::Path => is_path(value),
            Shape::Version => is_version(value),
            Shape::Schedule => is_schedule(value),
            Shape::RoutingRule => is_routing_rule(value),
            Shape::MountOptions => value.split(',').all(is_mount_option),
        }
    }
}

#[rustfmt::skip]
const LEVELS: &[&str] = &[
    "all", "trace", "debug", "verbose", "info", "information", "notice", "log", "warn", "warning", "err",
    "error", "crit", "critical", "fatal", "panic", "none", "quiet", "silent",
];

#[rustfmt::skip]
const ZONE_AREAS: &[&str] = &[
    "Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Brazil", "Canada", "Etc",
    "Europe", "Indian", "Mexico", "Pacific", "US",
];

const CHANNELS: &[&str] = &[
    "latest", "stable", "release", "lts", "main", "edge", "nightly", "beta", "dev", "develop",
    "alpine", "jdk",
];

const WEB_SCHEMES: &[&str] = &[
    "http", "https", "ws", "wss", "tcp", "udp", "grpc", "mqtt", "mqtts", "smtp", "ldap", "ldaps",
    "smtps", "imap", "imaps", "ssl", "tls", "nats", "kafka",
];

const DATABASE_SCHEMES: &[&str] = &[
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "mongodb",
    "redis",
    "rediss",
    "amqp",
    "amqps",
];

/// The words of the paths that health checks, APIs and sign-in services have.
#[rustfmt::skip]
const ROUTES: &[&str] = &[
    "", "-", ".well-known", "_cluster", "_health", "actuator", "admin", "alive", "api", "app", "application", "auth",
    "authorize", "callback", "health", "health-check", "healthcheck", "healthy", "healthz", "index.html", "index.php",
    "jwks", "live", "livez", "login", "logout", "media", "metrics", "o", "oauth", "oauth2", "oidc", "openid-configuration",
    "ping", "ready", "readyz", "static", "status", "status.php", "token", "userinfo", "v1", "v2", "v3", "verify",
];

#[rustfmt::skip]
const MOUNT_SETTINGS: &[&str] = &[
    "addr", "vers", "nfsvers", "proto", "port", "rsize", "wsize", "timeo", "retrans", "size", "mode", "uid",
    "gid", "file_mode", "dir_mode", "iocharset",
];

const MOUNT_FLAGS: &[&str] = &[
    "bind", "rbind", "ro", "rw", "soft", "hard", "intr", "sync", "async", "nolock", "noatime",
    "noexec", "nosuid", "nodev", "tcp", "defaults",
];

fn is_made_of(value: &str, punctuation: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_digits(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_word(value: &str) -> bool {
    let letters = value
        .strip_suffix(|c: char| c.is_ascii_digit())
        .unwrap_or(value);
    value.len() <= 24
        && letters.bytes().enumerate().all(|(i, byte)| {
            byte.is_ascii_lowercase()
                || matches!(byte, b'_' | b'-')
                || (i == 0 && byte.is_ascii_uppercase())
        })
}

/// Words with a few digits at most, and no capital inside a word.
fn is_name(value: &str) -> bool {
    let is_part = |part: &str| {
        let has_inner_capital =
            part.chars().skip(1).any(char::is_uppercase) && part.contains(char::is_lowercase);
        part.len() <= 16
            && !has_inner_capital
            && !has_mixed_run(part, 8)
            && part.chars().all(char::is_alphanumeric)
    };
    value.len() <= 48
        && value.starts_with(char::is_alphabetic)
        && value.bytes().filter(u8::is_ascii_digit).count() <= 3
        && value.split(['_', '-', '.', ' ']).all(is_part)
}

fn is_email(value: &str) -> bool {
    value.split_once('@').is_some_and(|(user, host)| {
        is_name(user) && is_host(host) && (host.contains('.') || host == "localhost")
    })
}

fn is_icon(value: &str) -> bool {
    let is_picture = value.rsplit_once('.').is_some_and(|(_, kind)| {
        is_one_of(kind, &["png", "svg", "ico", "jpg", "jpeg", "webp", "gif"])
    });
    is_made_of(value, "._-:/@#") && (is_picture || is_name(&value.replace(':', "-")))
}

fn is_route(path: &str) -> bool {
    path.starts_with('/') && path.split('/').all(|word| ROUTES.contains(&word))
}

fn is_number(value: &str) -> bool {
    let value = value.strip_prefix('-').unwrap_or(value);
    let digits = leading(value, |c| c.is_ascii_digit() || c == '.');
    let units = [
        "", "ms", "s", "m", "h", "d", "w", "y", "min", "b", "k", "kb", "mb", "mi", "g", "gb", "gi",
        "%",
    ];
    (1..=11).contains(&digits.len()) && is_one_of(&value[digits.len()..], &units)
}

fn is_zone(value: &str) -> bool {
    match value.split_once('/') {
        Some((area, place)) => is_one_of(area, ZONE_AREAS) && is_made_of(place, "/_+-"),
        None => {
            let name = value
                .trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | ':'));
            value.len() <= 9
                && is_one_of(
                    name,
                    &[
                        "UTC", "GMT", "CET", "EET", "WET", "EST", "MST", "PRC", "Local",
                    ],
                )
        }
    }
}

fn is_locale(value: &str) -> bool {
    let (name, encoding) = value.split_once('.').unwrap_or((value, "utf8"));
    let is_code =
        |code: &str| code.len() <= 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_one_of(encoding, &["utf8", "utf-8"])
        && (name == "POSIX" || name.splitn(2, ['_', '-']).all(is_code))
}

fn is_host(value: &str) -> bool {
    let network = value
        .split_once('/')
        .filter(|(_, bits)| bits.parse::<u8>().is_ok());
    if network
        .map_or(value, |(address, _)| address)
        .parse::<std::net::IpAddr>()
        .is_ok()
        || value.parse::<std::net::SocketAddr>().is_ok()
    {
        return true;
    }
    let (name, port) = value.split_once(':').unwrap_or((value, "0"));
    port.parse::<u16>().is_ok()
        && !has_token(name)
        && name.bytes().all(|byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-_*".contains(&byte)
        })
}

/// User information does not count against a URL: it is masked wherever it appears.
fn is_url(value: &str) -> bool {
    let value = url::strip(value);
    let Some((scheme, rest)) = value.trim_start_matches("jdbc:").split_once("://") else {
        return false;
    };
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    match scheme {
        "unix" => is_path(rest),
        _ if DATABASE_SCHEMES.contains(&scheme) => {
            is_host(host) && (is_word(path) || is_name(path))
        }
        _ => {
            WEB_SCHEMES.contains(&scheme)
                && is_host(host)
                && (path.is_empty() || is_route(&rest[host.len()..]))
        }
    }
}

/// A path, a search path, or a share such as `//nas/media` or `nas:/media`.
fn is_path(value: &str) -> bool {
    let path = value
        .split_once(':')
        .filter(|(host, _)| is_host(host))
        .map_or(value, |(_, path)| path);
    (path == "."
        || ["/", "./", "../", "~/"]
            .iter()
            .any(|start| path.starts_with(start)))
        && !value.contains("://")
        && path
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-:~ ".contains(c))
}

fn is_version(value: &str) -> bool {
    let first = value.split(['.', '-', '+', '_']).next().unwrap_or(value);
    let number = first.strip_prefix('v').unwrap_or(first);
    is_made_of(value, ".-+_~")
        && ((is_digits(number) && number.len() <= 4)
            || value.split(['.', '-']).any(|part| CHANNELS.contains(&part)))
}

fn is_image(value: &str) -> bool {
    let name = value
        .split_once("@sha256:")
        .filter(|(_, hex)| hex.len() == 64)
        .map_or(value, |(name, _)| name);
    let is_qualified =
        name.contains([':', '/']) && !name.contains("//") && is_made_of(name, "._-:/");
    (is_qualified || is_word(name)) && !has_token(name)
}

fn is_schedule(value: &str) -> bool {
    match value.strip_prefix('@') {
        Some(name) => is_word(name) || name.strip_prefix("every ").is_some_and(is_number),
        None => {
            value.split(' ').count() >= 5
                && value
                    .chars()
                    .all(|c| c.is_ascii_digit() || "*/,-? ".contains(c))
        }
    }
}

fn is_routing_rule(value: &str) -> bool {
    let matchers = [
        "",
        "Host",
        "HostRegexp",
        "HostSNI",
        "Path",
        "PathPrefix",
        "PathRegexp",
        "Method",
        "ClientIP",
    ];
    // Even pieces lie outside the quoted arguments.
    let mut outside = value
        .split(['`', '"'])
        .step_by(2)
        .flat_map(|code| code.split(|c| "()&|!, \\".contains(c)));
    value.contains('(') && outside.all(|word| matchers.contains(&word))
}

fn is_mount_option(option: &str) -> bool {
    match option.split_once('=') {
        Some((name, value)) => MOUNT_SETTINGS.contains(&name) && is_made_of(value, "._-:"),
        None => MOUNT_FLAGS.contains(&option),
    }
}

//! The labels whose values may be shown.

use super::{Shape, last_word};

/// Labels that Compose derives from a project's structure, and public image metadata. Resources
/// keep these and no others.
pub(crate) fn is_public_label(name: &str) -> bool {
    let Some(own) = name.strip_prefix("com.docker.compose.") else {
        return name.starts_with("org.opencontainers.image.");
    };
    matches!(
        own,
        "config-hash"
            | "container-number"
            | "depends_on"
            | "image"
            | "image.builder"
            | "network"
            | "oneoff"
            | "project"
            | "project.config_files"
            | "project.environment_file"
            | "project.working_dir"
            | "replace"
            | "service"
            | "slug"
            | "version"
            | "volume"
    )
}

pub(super) fn shape(name: &str) -> Option<Shape> {
    if is_public_label(name) {
        return Some(Shape::Any);
    }
    if let Some(rest) = name.strip_prefix("traefik.") {
        return traefik(&rest.to_ascii_lowercase());
    }
    if let Some(rest) = name
        .strip_prefix("com.getarcaneapp.")
        .or_else(|| name.strip_prefix("arcane."))
    {
        return arcane(rest.strip_prefix("arcane.").unwrap_or(rest));
    }
    match name {
        "com.docker.stack.namespace" | "com.docker.stack.image" | "PODMAN_SYSTEMD_UNIT" => {
            Some(Shape::Identifier)
        }
        // Our own helpers' labels say which call holds which project. Masked, they would hide that from a waiting caller.
        "arcane-mcp.holder" | "arcane-mcp.subject" => Some(Shape::Any),
        "io.containers.autoupdate" => Some(Shape::Word),
        "maintainer" => Some(Shape::Phrase),
        "caddy" => Some(Shape::Host),
        "caddy.reverse_proxy" => Some(Shape::Phrase),
        "homepage.group" | "homepage.name" => Some(Shape::Name),
        "homepage.href" | "homepage.widget.url" => Some(Shape::Url),
        "homepage.widget.type" => Some(Shape::Word),
        _ if last_word(name) == "icon" => Some(Shape::Icon),
        _ => name
            .starts_with("com.docker.swarm.")
            .then_some(Shape::Identifier),
    }
}

/// Most of Arcane's markers are booleans, which need no entry.
fn arcane(name: &str) -> Option<Shape> {
    match name {
        "icon" | "icon-dark" | "icon-light" => Some(Shape::Identifier),
        "depends-on" | "stop-signal" | "updater" | "volume-helper" | "internal.resource" => {
            Some(Shape::Names)
        }
        _ => None,
    }
}

/// Routers and services say where traffic goes. Middlewares are where the credentials are.
fn traefik(name: &str) -> Option<Shape> {
    let mut parts = name.splitn(4, '.');
    match (parts.next()?, parts.next()?, parts.nth(1)) {
        ("docker" | "swarm", "network", None) => Some(Shape::Names),
        (_, "routers", Some("rule")) => Some(Shape::RoutingRule),
        (_, "routers", Some("priority")) => Some(Shape::Number),
        (
            _,
            "routers",
            Some("entrypoints" | "service" | "middlewares" | "tls.certresolver" | "tls.options"),
        ) => Some(Shape::Names),
        (_, "routers", Some(setting)) if setting.starts_with("tls.domains") => Some(Shape::Host),
        (_, "services" | "middlewares", Some(setting)) => {
            match (setting.split('.').next()?, last_word(setting)) {
                ("loadbalancer" | "redirectscheme", "port") => Some(Shape::Port),
                ("loadbalancer" | "redirectscheme", "scheme")
                | ("loadbalancer", "serverstransport") => Some(Shape::Names),
                ("buffering" | "ratelimit" | "inflightreq" | "retry", _) => Some(Shape::Number),
                ("ipallowlist" | "ipwhitelist", "sourcerange") => Some(Shape::Host),
                ("forwardauth", "address") => Some(Shape::Url),
                ("forwardauth", "authresponseheaders") => Some(Shape::Names),
                ("stripprefix", "prefixes") | ("chain", "middlewares") => Some(Shape::Names),
                _ => None,
            }
        }
        _ => None,
    }
}

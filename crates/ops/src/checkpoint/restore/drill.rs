//! Restoring under a new name. The copy must reach nothing of the original's: not its data, its ports, its
//! networks or the proxy that routes to it.

use std::fmt::Write;

use arcane_common::{Error, Result};
use arcane_engine::Writer;
use serde_json::json;

use super::{Contents, FromCheckpoint};
use crate::checkpoint::turn::{Turn, tree_of};
use crate::model::{Runtime, Service, ServiceVolume, below, compose_name};
use crate::vault::Vault;
use crate::vault::format::{Part, Source};

/// Where the copy keeps a part that lay outside the project's folder.
pub fn source_for(vault: &Vault, position: usize, part: &Part) -> Source {
    match part.root.is_some_and(|root| root.is_folder()) {
        true => Source::Volume(format!("{}_{}", vault.subject, key_of(position))),
        // A file cannot be a volume, so the copy goes without it.
        false => Source::Project(format!(".unused-{position}")),
    }
}

/// Adds a second YAML document to the Compose file, which overrides the first, and checks how Arcane reads the two.
pub async fn isolate(cx: &Writer, turn: &mut Turn, contents: &FromCheckpoint) -> Result<()> {
    let site = contents.site(cx).await?;
    let project = site.located()?;
    let before = Runtime::get(cx, &project.id).await?;
    let file = Part::new(
        Source::Project(project.files.compose_file_name().to_owned()),
        false,
    );
    turn.open(cx, &site, std::slice::from_ref(&file), &contents.vault, &[])
        .await?;
    let path = tree_of(&file).path();
    let mut text = turn.shell().read(&path).await?;
    text.extend(overrides(contents, &before).bytes());
    turn.shell().overwrite(&path, &text).await?;

    let after = Runtime::get(cx, &project.id).await?;
    let is_apart = |service: &Service| {
        let config = &service.config;
        let is_private = |mount: &ServiceVolume| match mount.kind.as_str() {
            "bind" => {
                mount.read_only
                    || below(&after.path, &mount.source).is_some()
                    || site
                        .folder()
                        .is_some_and(|folder| below(folder, &mount.source).is_some())
            }
            _ => mount.source.is_empty() || mount.source.starts_with("saved-"),
        };
        config.is_known()
            && config.ports.is_empty()
            && config.container_name.is_empty()
            && !is_outside(&config.network_mode)
            && config.volumes.iter().all(is_private)
    };
    let has_own_name = compose_name(&after.name) == contents.vault.subject
        && !project
            .files
            .own()
            .dotenv()
            .expose()
            .contains("COMPOSE_PROJECT_NAME");
    match !after.services.is_empty() && after.services.iter().all(is_apart) && has_own_name {
        true => Ok(()),
        false => Err(Error::refused(
            "The copy cannot be kept apart from the original: an override file or COMPOSE_PROJECT_NAME has the last word.",
        )),
    }
}

/// Names and paths are written as JSON strings, which YAML reads as they are.
fn overrides(contents: &FromCheckpoint, runtime: &Runtime) -> String {
    let quoted = |text: &str| json!(text.replace('$', "$$"));
    let mut yaml = format!(
        "\n---\n# Keeps this copy of checkpoint {} apart from the original.\nname: {}\nservices:\n",
        contents.id,
        quoted(&contents.vault.subject)
    );
    let (mut volumes, mut networks) = (Vec::new(), Vec::new());
    for Service { name, config, .. } in &runtime.services {
        let _ = writeln!(
            yaml,
            "  {}:\n    container_name: !reset null\n    ports: !reset []\n    labels: !reset {{}}",
            quoted(name)
        );
        if is_outside(&config.network_mode) {
            yaml += "    network_mode: none\n";
        }
        networks.extend(config.networks.keys().cloned());
        let mut mounts = Vec::new();
        for mount in &config.volumes {
            let is_here = |part: &&Part| {
                part.mounted_at
                    .iter()
                    .any(|point| point.service == *name && point.target == mount.target)
            };
            let part = contents
                .parts()
                .find(is_here)
                .filter(|part| part.root.is_some());
            let position = contents
                .manifest
                .parts
                .iter()
                .position(|other| part.is_some_and(|part| part.source == other.source));
            let target = quoted(&mount.target);
            mounts.push(match (part.map(|part| (&part.source, part.root)), position) {
                (Some((Source::Project(path), _)), _) => json!({"type": "bind", "source": quoted(&format!("./{path}")), "target": target}),
                (Some((_, Some(root))), Some(position)) if root.is_folder() => {
                    volumes.push(key_of(position));
                    json!({"type": "volume", "source": key_of(position), "target": target})
                }
                _ if mount.kind == "bind" && mount.read_only && !mount.source.ends_with(".sock") => continue,
                _ => json!({"type": "tmpfs", "target": target}),
            });
        }
        if !mounts.is_empty() {
            let _ = writeln!(yaml, "    volumes: {}", json!(mounts));
        }
    }
    // With no way out, a tunnel or a worker in the copy cannot join what the original belongs to.
    for (section, mut keys, definition) in [
        ("volumes", volumes, "{}"),
        ("networks", networks, "{internal: true}"),
    ] {
        keys.sort();
        keys.dedup();
        let keys: Vec<String> = keys
            .iter()
            .map(|key| format!("{}: {definition}", quoted(key)))
            .collect();
        let _ = writeln!(yaml, "{section}: !override {{{}}}", keys.join(", "));
    }
    yaml
}

fn key_of(position: usize) -> String {
    format!("saved-{position}")
}

fn is_outside(network_mode: &str) -> bool {
    ["host", "bridge"].contains(&network_mode) || network_mode.starts_with("container:")
}

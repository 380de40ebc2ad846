//! The hand-overs in a project's or a stack's files, whichever request writes them.

use std::io::Read;

use arcane_common::{Fault, Json, Result};
use arcane_engine::{Content, Planner, Reader};
use arcane_secrets::{FileKind, Secret, expanded};
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::compose::Definition;
use super::declare;
use super::grant::{Grant, Grants, newly};
use crate::files::{Root, Sources, open_local, relative};
use crate::guards::projects::ProjectId;
use crate::model::{ENV_FILES, NoArgs, OWN_FILES, OwnFiles, ProjectFiles};

/// Arcane reads no larger file.
const MAX_FILE_BYTES: u64 = 10 << 20;
const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// A file's path from the project's folder, and the text that a request would give it.
type Unsaved = (String, Secret);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stack {
    #[serde(flatten)]
    own: OwnFiles,
    files: Option<Vec<StackFile>>,
}

#[derive(Deserialize)]
struct StackFile {
    /// In Base64. Nothing removes the file.
    content: Option<Secret>,
}

impl StackFile {
    /// Go's decoder passes over line ends. What else it cannot decode, Arcane refuses.
    fn text(&self) -> Option<Secret> {
        let encoded = self.content.as_ref()?.expose().replace(['\r', '\n'], "");
        let bytes = LENIENT_BASE64.decode(encoded).ok()?;
        Some(Secret::new(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

pub async fn of_new_project(cx: Planner, files: OwnFiles) -> Result<()> {
    let new = own(&files);
    // Its folder has no other file yet. Each is judged when it is written.
    let mut grants = unseen(new.loads().into_iter().filter(|path| is_elsewhere(path)));
    grants.extend(compare(&cx, &Definition::default(), &new).await);
    declare(&cx, grants).await
}

pub async fn of_update(cx: Planner, args: ProjectId) -> Result<()> {
    let files: OwnFiles = cx.own_request().decode()?;
    if files.is_empty() {
        return Ok(());
    }
    let project = ProjectFiles::get(&cx, &args.project_id).await?;
    let unsaved = OWN_FILES.iter().filter_map(|(member, _)| {
        Some((
            project.path_of(member).to_owned(),
            files.get(member)?.clone(),
        ))
    });
    of_change(&cx, &args.project_id, &project, unsaved.collect()).await
}

/// A file that is written to a project or a volume, or deleted from a project.
pub async fn of_file(cx: Planner, _: NoArgs) -> Result<()> {
    let request = cx.own_request();
    let (path, text) = (relative(request.args().text("path"))?, written_text(&cx)?);
    match Root::of(&request).project_id() {
        Some(id) => {
            of_change(
                &cx,
                id,
                &ProjectFiles::get(&cx, id).await?,
                vec![(path, text)],
            )
            .await
        }
        // A volume may be where Arcane keeps its projects.
        None => {
            let files = Vec::from_iter(is_compose(&path, &text).then(|| (String::new(), text)));
            declare(
                &cx,
                Definition {
                    files,
                    ..Definition::default()
                }
                .grants(""),
            )
            .await
        }
    }
}

/// What a project has on one host is new to another.
pub async fn of_transfer(cx: Planner, args: ProjectId) -> Result<()> {
    let project = match ProjectFiles::get(&cx, &args.project_id).await {
        // The call may only finish a transfer that has removed it.
        Err(error) if error.fault() == Fault::NotFound => return Ok(()),
        project => project?,
    };
    let mut definition = own(&project.own());
    if !definition.loads().is_empty()
        && let Ok(sources) = Sources::read(&cx, &args.project_id, &project).await
    {
        definition = loaded(&sources);
    }
    declare(&cx, definition.grants("")).await
}

pub async fn of_stack(cx: Planner, new: Stack) -> Result<()> {
    let request = cx.own_request();
    let whole = |stack: &Stack, own_files: &OwnFiles| {
        let mut definition = own(own_files);
        let others = stack
            .files
            .iter()
            .flatten()
            .filter_map(StackFile::text)
            .filter(|text| is_compose(".yaml", text));
        definition
            .files
            .extend(others.map(|text| (String::new(), text)));
        definition
    };
    let name = [
        request.args().text("stackName"),
        request.args().text("name"),
    ]
    .concat();
    let read = async || {
        cx.send(
            &cx.request("swarm_stack.source", json!({"stackName": name}))
                .await?,
        )
        .await?
        .decode::<Stack>()
    };
    // A stack that is new, or cannot be read, has had nothing.
    let stored = read().await.ok();
    let old = stored
        .as_ref()
        .map(|stored| whole(stored, &stored.own))
        .unwrap_or_default();
    let new = whole(
        &new,
        &new.own
            .over(stored.map(|stored| stored.own).unwrap_or_default()),
    );
    let mut grants = unseen(
        new.loads()
            .difference(&old.loads())
            .filter(|path| is_elsewhere(path))
            .cloned(),
    );
    grants.extend(compare(&cx, &old, &new).await);
    declare(&cx, grants).await
}

async fn of_change(
    cx: &Planner,
    id: &str,
    project: &ProjectFiles,
    unsaved: Vec<Unsaved>,
) -> Result<()> {
    let text_of = |member| {
        let changed = unsaved.iter().find(|(path, _)| {
            path == project.path_of(member)
                || (member == "envContent" && ENV_FILES.contains(&path.as_str()))
        });
        match changed {
            // Arcane makes a Git-synced `.env` of the other two.
            Some((path, text)) if path != project.path_of(member) => Secret::new(format!(
                "{}\n{}",
                project.own().text(member).expose(),
                text.expose()
            )),
            Some((_, text)) => text.clone(),
            None => project.own().text(member),
        }
    };
    let mut old = own(&project.own());
    let mut new = Definition {
        files: vec![
            (String::new(), text_of("composeContent")),
            (String::new(), text_of("overrideContent")),
        ],
        dotenv: text_of("envContent"),
    };
    let (old_loads, new_loads, mut grants) = (old.loads(), new.loads(), Grants::new());
    let mut seen = Vec::new();
    if !old_loads.is_empty() || !new_loads.is_empty() {
        match tokio::join!(
            Sources::read(cx, id, project),
            Sources::after(cx, id, project, &unsaved)
        ) {
            (before, Ok(after)) => {
                seen.extend(after.files().map(|(path, ..)| path.to_owned()));
                (old, new) = (before.as_ref().map_or(old, loaded), loaded(&after));
            }
            (Ok(_), Err(_)) => grants = unseen(new_loads.into_iter()),
            (Err(_), Err(_)) => grants = unseen(new_loads.difference(&old_loads).cloned()),
        }
    }
    // Arcane may take any other Compose file for an override, or for a project of its own.
    for (path, text) in &unsaved {
        let is_own = OWN_FILES
            .iter()
            .any(|(member, _)| project.path_of(member) == path);
        if !is_own && !seen.contains(path) && is_compose(path, text) {
            let folder = path
                .rsplit_once('/')
                .map_or("", |(folder, _)| folder)
                .to_owned();
            let stored = Root::of_project(id)
                .text(cx, path)
                .await
                .unwrap_or_default();
            let [before, after] = [stored, text.clone()].map(|text| Definition {
                files: vec![(folder.clone(), text)],
                dotenv: new.dotenv.clone(),
            });
            grants.extend(unseen(
                after
                    .loads()
                    .difference(&before.loads())
                    .filter(|path| is_elsewhere(path))
                    .cloned(),
            ));
            old.files.extend(before.files);
            new.files.extend(after.files);
        }
    }
    grants.extend(compare(cx, &old, &new).await);
    declare(cx, grants).await
}

async fn compare(cx: &Reader, old: &Definition, new: &Definition) -> Grants {
    let globals = match new.may_use_globals() {
        true => globals(cx).await,
        false => Secret::default(),
    };
    newly(&old.grants(globals.expose()), new.grants(globals.expose()))
}

/// The global variables that can be read, as `.env` text.
async fn globals(cx: &Reader) -> Secret {
    let mut lines = String::new();
    for action in ["variable.list", "variable.list_on_host"] {
        let read = async || {
            cx.send(&cx.request(action, json!({})).await?)
                .await?
                .decode::<Secret<Value>>()
        };
        for row in read().await.unwrap_or_default().expose().list("items") {
            let (key, value) = (row.text("key"), row.text("value"));
            if key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !value.is_empty()
                && !value.contains(['\'', '\\'])
            {
                lines += &format!("{key}='{value}'\n");
            }
        }
    }
    Secret::new(lines)
}

/// The text that the request would store: the caller's, that of a local file, or a workflow's.
fn written_text(cx: &Reader) -> Result<Secret> {
    let request = cx.own_request();
    let mut bytes = [
        request.args().get("content"),
        request.args().get("arcane.content"),
    ]
    .into_iter()
    .flatten()
    .find_map(Value::as_str)
    .unwrap_or_default()
    .as_bytes()
    .to_vec();
    match (
        request.files().first().map(|file| &file.content),
        request.args().text("file"),
    ) {
        (Some(Content::Memory(content)), _) => bytes = content.to_vec(),
        (_, "") => {}
        // If it cannot be read, it cannot be sent either.
        (_, file) => drop(
            open_local(cx, file)?
                .take(MAX_FILE_BYTES)
                .read_to_end(&mut bytes),
        ),
    }
    Ok(Secret::new(String::from_utf8_lossy(&bytes).into_owned()))
}

fn own(files: &OwnFiles) -> Definition {
    Definition {
        files: ["composeContent", "overrideContent"]
            .map(|member| (String::new(), files.text(member)))
            .into(),
        dotenv: files.dotenv(),
    }
}

fn loaded(sources: &Sources) -> Definition {
    Definition {
        files: sources
            .compose_files()
            .map(|(folder, text)| (folder.to_owned(), text.clone()))
            .collect(),
        dotenv: sources.dotenv(),
    }
}

fn is_compose(path: &str, text: &Secret) -> bool {
    let defines = |document: &Value| {
        document.at("services").is_object()
            || document.at("include").is_array()
            || document.at("volumes").is_object()
    };
    FileKind::of(path) == FileKind::Compose
        && expanded(text.expose()).map_or(path.contains("compose"), |documents| {
            documents.expose().iter().any(defines)
        })
}

fn is_elsewhere(path: &str) -> bool {
    path.starts_with(['/', '~'])
        || path.contains(':')
        || path.split('/').any(|segment| segment == "..")
}

fn unseen(paths: impl Iterator<Item = String>) -> Grants {
    paths
        .map(|path| {
            (
                "the project".to_owned(),
                Grant::Unseen(format!("it loads {path:?}")),
            )
        })
        .collect()
}

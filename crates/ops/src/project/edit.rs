//! A change of the real text of a project's files. It is made in this server, so that no secret passes through
//! the assistant and every other byte stays.

use arcane_catalog::Effect;
use arcane_common::{Error, Result};
use arcane_engine::{Planner, Writer};
use arcane_secrets::{Declared, FileKind, Secret};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::database;
use super::draft::{Draft, Page, Version};
use crate::files::{ProjectFile, Stake, Store, loses_a_masked_value};
use crate::guards::project_names::declared_names;

/// The arguments of an action that edits files.
pub trait Editor: DeserializeOwned + Send + Sync + 'static {
    /// Makes the change in the draft.
    fn change(
        self,
        cx: &Planner,
        draft: &mut Draft,
    ) -> impl Future<Output = Result<Remarks>> + Send;

    fn plan(self, cx: &Planner, project_id: &str) -> impl Future<Output = Result<Edit>> + Send {
        async move {
            let mut draft = Draft::read(cx, project_id).await?;
            let remarks = self.change(cx, &mut draft).await?;
            if !cx.own_request().decode::<Assurance>()?.database_has_it {
                database::refuse_new_password(cx, &draft).await?;
            }
            Edit::plan(cx, draft, remarks).await
        }
    }
}

/// A project's folder on its host.
pub trait Folder: Sync {
    /// Whether a file is known to have this very text.
    fn has(&self, path: &str, text: &Secret) -> impl Future<Output = bool> + Send;
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assurance {
    #[serde(default)]
    database_has_it: bool,
}

/// What an editor has to say besides the diff.
#[derive(Default)]
pub struct Remarks {
    /// The file that it is about, which the answer names if none changes.
    pub file: String,
    /// Variables that are set, and that no service gets.
    pub unread: Vec<String>,
}

/// `project.edit`.
#[derive(Deserialize)]
pub struct Replace {
    #[serde(default)]
    file: String,
    find: String,
    replace: Secret,
}

pub struct Edit {
    /// The files that change, and their planned writes in the same order.
    pages: Vec<Page>,
    stores: Vec<Store>,
    edited: Edited,
}

#[derive(Clone, Serialize)]
pub struct Edited {
    file: String,
    diff: String,
    pub changed: bool,
    unread: Option<String>,
}

impl Editor for Replace {
    async fn change(self, cx: &Planner, draft: &mut Draft) -> Result<Remarks> {
        let page = draft.open(cx, &self.file).await?;
        page.change(|kind, text| {
            cx.screen()
                .edit(kind, text, &self.find, self.replace.expose())
        })?;
        Ok(Remarks::on(&page.file.path))
    }
}

impl Remarks {
    pub fn on(file: &str) -> Self {
        Self {
            file: file.to_owned(),
            ..Self::default()
        }
    }
}

impl Edit {
    pub(super) async fn plan(cx: &Planner, draft: Draft, remarks: Remarks) -> Result<Self> {
        if declared_names(&draft.own_files(Version::Old))
            != declared_names(&draft.own_files(Version::New))
        {
            cx.raise_to(Effect::Destructive);
            cx.say("This renames the project. Volumes are named after it, so the next deploy may start on empty ones.");
        }
        let (mut pages, mut stores, mut diffs) = (Vec::new(), Vec::new(), Vec::new());
        for page in draft.pages.into_iter().filter(Page::is_changed) {
            let Page { file, old, new } = &page;
            if file.kind == FileKind::Compose && uncovers_a_file(old, new) {
                return Err(Error::refused(format!("{} was not changed: a file that it names as a secret or `env_file` would lose its mask.", file.path))
                    .hint("`project.update` can replace the Compose file whole, after confirmation."));
            }
            diffs.push((file.path.clone(), cx.screen().diff(file.kind, old, new)));
            stores.push(file.plan_to_replace(cx, new).await?);
            pages.push(page);
        }
        let (file, diff) = match &diffs[..] {
            [] => (remarks.file, "no change".to_owned()),
            [only] => only.clone(),
            several => {
                let paths: Vec<&str> = several.iter().map(|(path, _)| path.as_str()).collect();
                let diffs: Vec<String> = several
                    .iter()
                    .map(|(path, diff)| format!("--- {path}\n{}", diff.trim_end()))
                    .collect();
                (paths.join(", "), diffs.join("\n"))
            }
        };
        let unread = (!remarks.unread.is_empty()).then(|| {
            format!("No service reads {}: no Compose file refers to it, and none has that file as `env_file`.", remarks.unread.join(" or "))
        });
        cx.show(json!({"diff": diff, "unread": unread}));
        Ok(Self {
            edited: Edited {
                file,
                diff,
                changed: !pages.is_empty(),
                unread,
            },
            pages,
            stores,
        })
    }

    /// Nothing if every file stays as it is.
    pub fn stake(&self) -> Option<Stake> {
        let stakes = self.pages.iter().map(|Page { file, old, new }| {
            Stake::of_write(&file.path, loses_a_masked_value(file.kind, old, new))
        });
        stakes.reduce(|all, one| Stake {
            paths: [all.paths, one.paths].concat(),
            loses: all.loses || one.loses,
            ..one
        })
    }

    pub async fn write(&mut self, cx: &Writer) -> Result<Edited> {
        for (Page { file, old, new }, store) in
            self.pages.iter().zip(std::mem::take(&mut self.stores))
        {
            replace(cx, file, store, old, new).await?;
        }
        Ok(self.edited.clone())
    }

    /// The same for a caller that has just seen the files in their folder, which spares two requests for each.
    pub async fn write_in_sight(&mut self, cx: &Writer, folder: &impl Folder) -> Result<Edited> {
        for (Page { file, new, .. }, store) in
            self.pages.iter().zip(std::mem::take(&mut self.stores))
        {
            store.apply(cx).await?;
            if !folder.has(&file.path, new).await {
                file.read_back(cx, new).await?;
            }
        }
        Ok(self.edited.clone())
    }

    /// Writes the old texts again.
    pub async fn take_back(&self, cx: &Writer) -> Result<()> {
        for Page { file, old, new } in self.pages.iter().rev() {
            let file = ProjectFile::find(cx, &file.project_id, &file.path).await?;
            replace(
                cx,
                &file,
                file.plan_to_replace(&cx.planner(), old).await?,
                new,
                old,
            )
            .await?;
        }
        Ok(())
    }
}

async fn replace(
    cx: &Writer,
    file: &ProjectFile,
    store: Store,
    from: &Secret,
    to: &Secret,
) -> Result<()> {
    // Arcane has no version check for these files, so this narrows the window as far as it can be.
    if ProjectFile::find(cx, &file.project_id, &file.path)
        .await?
        .text(cx)
        .await?
        != *from
    {
        return Err(Error::refused(format!(
            "{} changed meanwhile, and was left as it is now.",
            file.path
        ))
        .hint("Try again."));
    }
    store.apply(cx).await?;
    file.read_back(cx, to).await
}

/// Whether a file would stop being masked because the Compose file no longer says what it is.
fn uncovers_a_file(old: &Secret, new: &Secret) -> bool {
    let (Ok(old), Ok(new)) = (Declared::read(old.expose()), Declared::read(new.expose())) else {
        return false;
    };
    let is_file = |value: &&String| value.contains(['.', '/']);
    let is_masked_by_name = |path: &String| FileKind::of(path) == FileKind::Dotenv;
    old.secrets
        .iter()
        .filter(is_file)
        .any(|path| !new.secrets.contains(path))
        || old
            .env_files
            .iter()
            .filter(is_file)
            .any(|path| !is_masked_by_name(path) && !new.env_files.contains(path))
}

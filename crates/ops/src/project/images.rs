//! Gives services other images, in the Compose file or in the variable that holds the tag.

use arcane_catalog::names::split_tag;
use arcane_common::{Error, Result};
use arcane_engine::Planner;
use arcane_secrets::{ImageEdit, move_image, set_env};
use indexmap::IndexMap;

use super::draft::{DOTENV, Draft, Version};
use super::edit::{Edit, Remarks};

const MAX_TAG_LENGTH: usize = 128;

impl Edit {
    /// `wanted` has an image's full name for each service.
    pub async fn of_images(
        cx: &Planner,
        project_id: &str,
        wanted: &IndexMap<String, String>,
    ) -> Result<Self> {
        let mut draft = Draft::read(cx, project_id).await?;
        for (service, image) in wanted {
            match place_of(&draft, service, image)? {
                (path, ImageEdit::Compose(text)) => draft.change(&path, |_| Ok(text))?,
                (_, ImageEdit::Variable { name, value }) => {
                    draft.change(DOTENV, |text| set_env(text, &[(name, value)], &[]))?
                }
            }
        }
        // Two services may take their tags from one place.
        for (service, image) in wanted {
            let is_there = match place_of(&draft, service, image)? {
                (path, ImageEdit::Compose(text)) => draft.text(&path, Version::New) == Some(&text),
                (_, ImageEdit::Variable { .. }) => false,
            };
            if !is_there {
                return Err(Error::refused(format!(
                    "{service} shares the place of its tag with another service, so both must get the same one."
                )));
            }
        }
        let main = Remarks::on(draft.main_path());
        Self::plan(cx, draft, main).await
    }
}

/// The image with another tag, which may have a digest after it. Nothing if that is no tag.
pub fn with_tag(reference: &str, given: &str) -> Option<String> {
    let (tag, digest) = given.split_once("@sha256:").unwrap_or((given, "0"));
    let is_tag = tag.len() <= MAX_TAG_LENGTH
        && tag.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && tag
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    (is_tag && !digest.is_empty() && digest.chars().all(|c| c.is_ascii_hexdigit()))
        .then(|| format!("{}:{given}", split_tag(reference).0))
}

/// The last file that gives the service an image, and the edit that would make it this one.
fn place_of(draft: &Draft, service: &str, image: &str) -> Result<(String, ImageEdit)> {
    for path in draft.compose_paths().iter().rev() {
        let edit = move_image(
            draft.text(path, Version::New).unwrap_or_default(),
            draft.dotenv(Version::New),
            service,
            image,
        );
        if let Some(edit) =
            edit.map_err(|error| Error::refused(format!("{path} was not changed: {error}")))?
        {
            return Ok((path.clone(), edit));
        }
    }
    Err(Error::refused(format!("The image of {service} is not written in a file that can be edited here."))
        .hint("It may come through `extends`. `project.configure` can give the service an image of its own."))
}

//! Images, their tags, and the registry that they come from.

use serde::Deserialize;

use super::{Host, Labels, abbreviates, daemon_error, digest};
use crate::compose::Variables;

/// One version of an image in the registry.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    pub tag: String,
    pub version: u32,
    pub megabytes: u64,
    pub cmd: Vec<String>,
    pub script: String,
}

#[derive(Clone)]
pub struct Image {
    pub id: String,
    pub release: Release,
    pub tags: Vec<String>,
    pub created: jiff::Timestamp,
}

/// `nginx` and `docker.io/library/nginx` are both `nginx:latest`.
pub fn full_tag(reference: &str) -> String {
    let name = reference
        .trim_start_matches("docker.io/")
        .trim_start_matches("library/");
    if name
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'))
    {
        name.to_owned()
    } else {
        format!("{name}:latest")
    }
}

impl Default for Release {
    fn default() -> Release {
        let script = "echo \"INFO started version $APP_VERSION\"; sleep infinity".to_owned();
        Release {
            tag: String::new(),
            version: 1,
            megabytes: 0,
            cmd: Vec::new(),
            script,
        }
    }
}

impl Release {
    pub fn id(&self) -> String {
        format!(
            "sha256:{}",
            digest(format!("image {} {}", self.tag, self.version))
        )
    }

    pub fn digest(&self) -> String {
        format!("sha256:{}", digest(self.id()))
    }

    pub fn repository(&self) -> &str {
        self.tag
            .rsplit_once(':')
            .map_or(&self.tag, |(repository, _)| repository)
    }

    pub fn size(&self) -> u64 {
        self.megabytes * 1_000_000
    }

    pub fn environment(&self) -> Variables {
        [
            ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
            ("APP_VERSION".into(), self.version.to_string()),
        ]
        .into()
    }

    pub fn labels(&self) -> Labels {
        Labels::from([
            ("build.token".into(), "CANARY-image-label".into()),
            (
                "org.opencontainers.image.title".into(),
                self.repository().into(),
            ),
            (
                "org.opencontainers.image.version".into(),
                self.version.to_string(),
            ),
        ])
    }
}

impl Host {
    /// By tag, digest, ID or the start of an ID.
    pub fn image(&self, reference: &str) -> Result<&Image, String> {
        let tag = full_tag(reference);
        let found = self
            .images
            .iter()
            .find(|image| match reference.split_once('@') {
                Some((_, digest)) => image.release.digest() == digest,
                None => {
                    image.tags.contains(&tag)
                        || abbreviates(
                            reference.trim_start_matches("sha256:"),
                            image.id.trim_start_matches("sha256:"),
                        )
                }
            });
        found.ok_or_else(|| daemon_error(format!("No such image: {tag}")))
    }

    pub fn ensure_image(&mut self, reference: &str) -> Result<Release, String> {
        self.image(reference)
            .map(|image| image.release.clone())
            .or_else(|_| self.pull(reference))
    }

    /// What a pull would bring.
    pub fn published(&self, reference: &str) -> Result<&Release, String> {
        let tag = full_tag(reference);
        let found = self
            .registry
            .iter()
            .rfind(|release| match reference.split_once('@') {
                Some((_, digest)) => release.digest() == digest,
                None => release.tag == tag,
            });
        found.ok_or_else(|| {
            daemon_error(format!(
                "manifest for {tag} not found: manifest unknown: manifest unknown"
            ))
        })
    }

    pub fn pull(&mut self, reference: &str) -> Result<Release, String> {
        let published = self
            .published(reference)
            .map_err(|cause| format!("failed to pull image {reference}: {cause}"));
        let release = published?.clone();
        self.add_image(release.clone());
        if !reference.contains('@') {
            self.tag(&release.id(), reference)?;
        }
        Ok(release)
    }

    /// Gives the registry a newer version of a tag, or its first.
    pub fn publish(&mut self, tag: &str, script: &str) -> Release {
        let last = self.published(tag).ok().cloned();
        let release = Release {
            tag: full_tag(tag),
            version: last.as_ref().map_or(1, |last| last.version + 1),
            cmd: last.map_or(vec!["app".to_owned()], |last| last.cmd),
            script: script.to_owned(),
            ..Release::default()
        };
        self.registry.push(release.clone());
        release
    }

    pub fn add_image(&mut self, release: Release) {
        let id = release.id();
        if self.images.iter().all(|image| image.id != id) {
            self.images.push(Image {
                id,
                release,
                tags: Vec::new(),
                created: self.now(),
            });
        }
    }

    /// The image that had the tag before stays, without it.
    pub fn tag(&mut self, reference: &str, tag: &str) -> Result<(), String> {
        let (id, tag) = (self.image(reference)?.id.clone(), full_tag(tag));
        for image in &mut self.images {
            image.tags.retain(|other| *other != tag);
            image.tags.extend((image.id == id).then(|| tag.clone()));
        }
        Ok(())
    }

    /// Compares the tag, not what runs, with the registry.
    pub fn has_update(&self, tag: &str) -> bool {
        matches!((self.image(tag), self.published(tag)), (Ok(local), Ok(latest)) if local.id != latest.id())
    }

    /// Whether a check has been made and the update is still not pulled.
    pub fn has_stored_update(&self, tag: &str) -> bool {
        self.update_checks.contains_key(&full_tag(tag)) && self.has_update(tag)
    }

    /// Removes the unused images that pass a test.
    pub fn prune_images(&mut self, test: impl Fn(&Image) -> bool) -> Vec<Image> {
        let used = |image: &Image| {
            self.containers
                .iter()
                .any(|container| container.image_id == image.id)
        };
        self.images
            .extract_if(.., |image| !used(image) && test(image))
            .collect()
    }
}

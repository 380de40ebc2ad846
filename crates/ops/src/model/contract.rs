//! Every view against the descriptions of Arcane 2.0, 2.8 and 3.0, and against a real reply.
//!
//! A new view needs a line in `views!`, one in `compatibility.rs`, and a recording.

mod recordings;

use std::collections::BTreeSet;
use std::path::Path;

use arcane_catalog::GET_ACTIVITY;
use arcane_engine::{Activity, Host, List, Read};
use regex::Regex;
use serde::de::DeserializeOwned;

use super::*;
use crate::testing::contract::{Differences, Rows, recorded};

/// The members that a view does without on the versions that lack them.
const LACKING: &[&str] = &[
    // Labels are a map, which the description gives no members.
    "image.list items.labels.org.opencontainers.image.version: 2.0 2.8 3.0",
    "project.compose composeFiles: 2.0 2.8",
    "project.compose overrideContent: 2.0",
    "project.compose overrideFileName: 2.0",
    "project.get updateInfo.serviceUpdates: 2.0 2.8",
    "project.list items.updateInfo.serviceUpdates: 2.0 2.8",
    "project.runtime configurationError: 2.0 2.8",
    // These are two names of one member, and each version has the other.
    "settings.get items: 3.0",
    "settings.get settings: 2.0 2.8",
    "volume_backup.list items.status: 2.0 2.8",
];

/// The members that Arcane always sends, although its description has them as optional.
const ALWAYS_SENT: &[&str] = &[
    // Arcane leaves out only an empty text, and Docker gives the year 1 for a container that never ran.
    "container.get state.startedAt: 2.0 2.8 3.0",
    // 3.0 has one schema for a request and its reply, so what a request may leave out is optional there.
    // The source of 2.x always writes these, and no project or volume has an empty one.
    "project.compose name: 3.0",
    "project.get name: 3.0",
    "project.list items.name: 3.0",
    "project.runtime name: 3.0",
    "volume.get driver: 3.0",
    "volume.get name: 3.0",
    "volume.list items.driver: 3.0",
    "volume.list items.name: 3.0",
];

macro_rules! views {
    ($($view:expr),* $(,)?) => {
        const VIEWS: &[(&str, &dyn View)] = &[$((stringify!($view), &$view)),*];
    };
}

views![
    ActivityRow::LIST,
    Backup::LIST,
    Container::GET,
    ContainerBrief::LIST,
    ContainerRow::LIST,
    Definitions::GET,
    DockerInfo::GET,
    Event::LIST,
    Host::LIST,
    Image::GET,
    ImageRow::LIST,
    Network::LIST,
    ProjectFiles::GET,
    ProjectRow::GET,
    ProjectRow::LIST,
    Record::GET,
    Runtime::GET,
    Settings::GET,
    Version::GET,
    Volume::GET,
    Volume::LIST,
    VolumeSize::LIST,
];

/// The reply in which the engine finds an activity.
#[derive(Deserialize)]
struct Record {
    activity: Activity,
}

impl Record {
    const GET: Read<Self> = Read::new(GET_ACTIVITY);
}

trait View {
    fn compare(&self, differences: &mut Differences);

    /// How many objects the recording decodes into.
    fn count_recorded(&self) -> usize;
}

impl<T: DeserializeOwned> View for Read<T> {
    fn compare(&self, differences: &mut Differences) {
        differences.add::<T>(self.action);
    }

    fn count_recorded(&self) -> usize {
        [recorded::<T>(self.action)].len()
    }
}

impl<T: DeserializeOwned> View for List<T> {
    fn compare(&self, differences: &mut Differences) {
        differences.add::<Rows<T>>(self.action);
    }

    fn count_recorded(&self) -> usize {
        recorded::<Rows<T>>(self.action).items.len()
    }
}

fn differences() -> Differences {
    let mut differences = Differences::default();
    VIEWS
        .iter()
        .for_each(|(_, view)| view.compare(&mut differences));
    differences
}

#[test]
fn every_view_in_the_model_is_listed_here() {
    let pattern = Regex::new(r"(?m)^impl (\w+)|const (\w+): (?:Read|List)<").unwrap();
    let mut declared = BTreeSet::from(["Host::LIST".to_owned()]);
    for entry in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src/model")
        .read_dir()
        .unwrap()
    {
        let source = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let mut owner = "";
        for found in pattern.captures_iter(&source) {
            match found.get(1) {
                Some(name) => owner = name.as_str(),
                None => drop(declared.insert(format!("{owner}::{}", &found[2]))),
            }
        }
    }
    let listed: BTreeSet<String> = VIEWS.iter().map(|(name, _)| (*name).to_owned()).collect();
    assert_eq!(listed, declared);
}

#[test]
fn every_view_in_the_model_is_checked_for_a_report() {
    let source = include_str!("../compatibility.rs");
    let names = VIEWS.iter().map(|(name, _)| *name);
    let unchecked = names.filter(|name| !source.contains(&format!("({name},")));
    // That view is this file's own.
    assert_eq!(Vec::from_iter(unchecked), ["Record::GET"]);
}

#[test]
fn every_member_that_a_view_reads_is_described_with_its_type() {
    assert_eq!(differences().lacking(), LACKING);
}

#[test]
fn every_member_that_a_view_requires_is_always_sent() {
    assert_eq!(differences().not_promised(), ALWAYS_SENT);
}

#[test]
fn every_view_decodes_a_real_reply() {
    for (name, view) in VIEWS {
        assert_ne!(view.count_recorded(), 0, "{name}");
    }
}

#[test]
#[should_panic = "`currentVersion` is [\"string\"]"]
fn a_view_that_has_a_member_in_another_type_is_caught() {
    #[derive(Deserialize)]
    struct Numbered {
        #[serde(rename = "currentVersion")]
        _version: Option<i64>,
    }
    Differences::default().add::<Numbered>(Version::GET.action);
}

#[test]
fn a_view_that_misspells_a_member_or_requires_an_optional_one_is_caught() {
    #[derive(Deserialize)]
    struct Careless {
        #[serde(rename = "curentVersion")]
        _version: Option<String>,
        #[serde(rename = "newestVersion")]
        _newest: String,
    }
    let mut found = Differences::default();
    found.add::<Careless>(Version::GET.action);
    assert_eq!(
        found.lacking(),
        ["environment.version curentVersion: 2.0 2.8 3.0"]
    );
    assert_eq!(
        found.not_promised(),
        ["environment.version newestVersion: 2.0 2.8 3.0"]
    );
}

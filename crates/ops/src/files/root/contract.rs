//! The views of a listing and of a file, against Arcane's descriptions and real replies.

use super::{ReportedFile, ReportedListing};
use crate::testing::contract::{Differences, recorded};

const ROOTS: [&str; 3] = ["build", "project", "volume"];
const LIST_NAMES: [&str; 3] = ["directoryFiles", "files", "items"];

/// What only a workspace has. The routes before it are read without.
const LACKING: [&str; 17] = [
    "build.list_files fileTreeRevision: 2.0 2.8",
    "build.list_files fileTreeTruncated: 2.0 2.8",
    "build.list_files items.relativePath: 2.0",
    "build.read_file readOnlyReason: 2.0 2.8",
    "project.list_files directoryFiles.isDirectory: 2.0",
    "project.list_files directoryFiles.isSymlink: 2.0",
    "project.list_files directoryFiles.linkTarget: 2.0",
    "project.list_files directoryFiles.modTime: 2.0",
    "project.list_files directoryFiles.name: 2.0",
    "project.list_files directoryFiles.size: 2.0",
    "project.list_files fileTreeRevision: 2.0",
    "project.list_files fileTreeTruncated: 2.0",
    "project.read_file readOnlyReason: 2.0",
    "volume.list_files fileTreeRevision: 2.0",
    "volume.list_files fileTreeTruncated: 2.0",
    "volume.list_files items.relativePath: 2.0",
    "volume.read_file readOnlyReason: 2.0",
];

fn differences() -> Differences {
    let mut differences = Differences::default();
    for root in ROOTS {
        differences.add::<ReportedListing>(&format!("{root}.list_files"));
        differences.add::<ReportedFile>(&format!("{root}.read_file"));
    }
    differences
}

fn is_about_the_list_itself(difference: &str) -> bool {
    LIST_NAMES
        .iter()
        .any(|name| difference.contains(&format!(" {name}:")))
}

#[test]
fn every_version_lists_each_root_under_exactly_one_of_the_names() {
    let mut lacking = differences().lacking();
    lacking.retain(|difference| is_about_the_list_itself(difference));
    for root in ROOTS {
        for version in ["2.0", "2.8", "3.0"] {
            let of_root = lacking.iter().filter(|line| line.starts_with(root));
            let unused_names = of_root.filter(|line| line.contains(version)).count();
            assert_eq!(unused_names, LIST_NAMES.len() - 1, "{root} on {version}");
        }
    }
}

#[test]
fn every_other_member_that_is_read_is_described_with_its_type() {
    let mut lacking = differences().lacking();
    lacking.retain(|difference| !is_about_the_list_itself(difference));
    assert_eq!(lacking, LACKING);
}

#[test]
fn no_member_is_required_that_a_version_may_leave_out() {
    assert_eq!(differences().not_promised(), [""; 0]);
}

#[test]
fn a_real_listing_of_a_project_gives_paths() {
    let entries = recorded::<ReportedListing>("project.list_files")
        .items
        .unwrap();
    let paths: Vec<&str> = entries
        .iter()
        .map(|entry| entry.relative_path.as_str())
        .collect();
    assert_eq!(paths, ["cache.yaml", "uploads/photo.txt"]);
}

#[test]
fn a_real_listing_of_a_volume_gives_names_and_sizes() {
    let entries = recorded::<ReportedListing>("volume.list_files")
        .items
        .unwrap();
    assert_eq!(entries[0].name, "posts.db");
    assert_eq!(entries[0].size, Some(7));
}

#[test]
fn a_real_file_is_text_in_a_project_and_base64_in_a_volume() {
    let content = |action| recorded::<ReportedFile>(action).content;
    assert_eq!(
        content("project.read_file").lines().next(),
        Some("services:")
    );
    assert_eq!(content("volume.read_file"), "cG9zdCAxCg==");
}

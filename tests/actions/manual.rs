//! The manual's examples run against the demo, and print what the manual shows.

use std::fs;
use std::sync::LazyLock;

use futures_util::future::join_all;
use regex::Regex;

use crate::support::program;

/// The README, and every page under `docs/`.
fn pages() -> Vec<String> {
    let paths = fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain(["README.md".into()]);
    paths
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// Each `console` block: its command line, and the lines below it.
fn examples(page: &str) -> Vec<(&str, Vec<&str>)> {
    let mut lines = page.lines();
    let mut examples = Vec::new();
    while let Some(fence) = lines.find_map(|line| {
        line.strip_suffix("console")
            .filter(|fence| fence.starts_with("```"))
    }) {
        let command = lines.next().unwrap();
        examples.push((
            command,
            lines.by_ref().take_while(|line| *line != fence).collect(),
        ));
    }
    examples
}

/// A line without what differs from run to run: clock times and measured seconds. Spacing, bars and
/// case go too, because a table is aligned and has capital headings only on a terminal.
fn comparable(line: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(\d\d:\d\d:\d\d|\d+( s ago)|(watched for )\d+)\b").unwrap()
    });
    let line = VARYING.replace_all(line, "$3*$2").replace('|', " ");
    Vec::from_iter(line.split_whitespace())
        .join(" ")
        .to_lowercase()
}

/// An example may leave out lines, but those that it shows must be whole and in order.
fn first_missing<'a>(shown: &[&'a str], printed: &str) -> Option<&'a str> {
    let mut rest = printed.lines().map(comparable);
    shown.iter().copied().find(|line| {
        let wanted = comparable(line);
        !rest.any(|line| line == wanted)
    })
}

#[test]
fn an_example_may_differ_only_in_times_layout_and_lines_left_out() {
    let printed = "|name|running|\n|-|-|\n|edge|3|\n04:55:55 exit 137, restarted 12 s ago\n";
    let event = "21:05:18 exit 137, restarted 9 s ago";
    assert_eq!(
        first_missing(&["NAME  RUNNING", "edge  3", event], printed),
        None
    );
    for wrong in ["edge  4", "edge", "21:05:18 exit 1, restarted 9 s ago"] {
        assert_eq!(first_missing(&[wrong], printed), Some(wrong));
    }
    assert_eq!(first_missing(&[event, "edge  3"], printed), Some("edge  3"));
}

#[tokio::test]
async fn every_example_prints_the_lines_that_it_shows() {
    let pages = pages();
    let examples: Vec<_> = pages.iter().flat_map(|page| examples(page)).collect();
    assert!(examples.len() >= 8);
    let check = async |(command, shown): &(&str, Vec<&str>)| {
        let arguments = command.split(' ').skip_while(|word| *word != "--demo");
        let output = arguments
            .fold(program(), |launch, argument| launch.arg(argument))
            .output()
            .await;
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(
            output.status.success(),
            !shown[0].starts_with("error:"),
            "{command}\n{printed}"
        );
        assert_eq!(first_missing(shown, &printed), None, "{command}\n{printed}");
    };
    join_all(examples.iter().map(check)).await;
}

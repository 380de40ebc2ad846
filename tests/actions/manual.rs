//! The manual's examples run against the demo, and print what the manual shows.

use std::fs;

use futures_util::future::join_all;

use crate::support::program;

/// The README, and every page under `docs/`.
fn pages() -> Vec<String> {
    let paths = fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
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

/// Only the letters, because times and sizes vary, and tables are aligned only on a terminal.
fn letters(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphabetic())
        .flat_map(char::to_lowercase)
        .collect()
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
        for line in shown {
            assert!(
                letters(&printed).contains(&letters(line)),
                "{command} lacks {line:?}:\n{printed}"
            );
        }
    };
    join_all(examples.iter().map(check)).await;
}

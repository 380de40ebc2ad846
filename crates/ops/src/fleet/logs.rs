//! `fleet.logs`: one search of every container's log, with the matches grouped by pattern.

use std::collections::HashMap;
use std::sync::Mutex;

use arcane_common::{Result, Untrusted, lock};
use arcane_engine::Reader;
use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::survey::{Survey, Visit};
use crate::logs::{self, Group, Line, Source, is_error};
use crate::model::{ContainerBrief, Status, to_the_second};

/// Arcane holds all that it sends of a log in memory.
const MAX_LINES_OF_A_LOG: usize = 100_000;
const MAX_PATTERNS: usize = 2_000;
const MAX_NAMED_SOURCES: usize = 4;
const MAX_EXAMPLE_CHARS: usize = 240;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    environment_id: String,
    #[serde(default)]
    grep: String,
    since: String,
    tail: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Matches {
    items: Vec<Row>,
    matches: usize,
    lines_searched: usize,
    logs_searched: usize,
    since: Option<Timestamp>,
    hint: Option<String>,
    not_read: Vec<Untrusted>,
}

#[derive(Serialize)]
struct Row {
    count: usize,
    sources: String,
    /// The newest line of its pattern.
    log: Untrusted,
    /// Left out for a single line.
    first: Option<Timestamp>,
    last: Timestamp,
}

struct Search {
    /// Without one, the search is for errors.
    expression: Option<Regex>,
    since: Option<Timestamp>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    patterns: HashMap<String, Pattern>,
    matches: usize,
    lines: usize,
    logs: usize,
}

struct Pattern {
    group: Group,
    /// The first few that have printed it, and how many have.
    sources: Vec<String>,
    source_count: usize,
}

pub async fn logs(cx: Reader, args: Args) -> Result<Matches> {
    let search = Search {
        expression: logs::expression(&args.grep)?,
        since: logs::since(&args.since)?,
        tally: Mutex::default(),
    };
    let survey = Survey::new();
    survey
        .each_host(&cx, &args.environment_id, |visit| search.host(visit))
        .await?;

    let Tally {
        patterns,
        matches,
        lines,
        logs,
    } = std::mem::take(&mut *lock(&search.tally));
    let mut patterns: Vec<Pattern> = patterns.into_values().collect();
    patterns
        .sort_by(|a, b| (b.group.last, &b.group.pattern).cmp(&(a.group.last, &a.group.pattern)));
    patterns.truncate(args.tail);
    let left_out = matches
        - patterns
            .iter()
            .map(|pattern| pattern.group.count)
            .sum::<usize>();
    Ok(Matches {
        items: patterns.into_iter().map(Row::of).collect(),
        matches,
        lines_searched: lines,
        logs_searched: logs,
        since: search.since.map(to_the_second),
        hint: (left_out > 0).then(|| {
            format!(
                "{left_out} matches of other patterns are left out. Raise `tail`, or narrow `grep`."
            )
        }),
        not_read: survey.not_read(),
    })
}

impl Search {
    async fn host(&self, visit: Visit<'_>) -> Result<()> {
        let mut containers = ContainerBrief::all(&visit.cx).await?;
        containers.retain(|container| {
            !container.labels.is_internal() && container.state != Status::Created
        });
        // The containers of a project share their secrets, which are then read once.
        let mut readers = HashMap::new();
        for container in &containers {
            readers
                .entry(family(container))
                .or_insert_with(|| visit.cx.apart());
        }
        let named = containers
            .iter()
            .map(|container| (container.name().to_owned(), container))
            .collect();
        visit
            .each("logs of", named, |container| {
                self.container(&visit, &readers[family(container)], container)
            })
            .await;
        Ok(())
    }

    async fn container(
        &self,
        visit: &Visit<'_>,
        cx: &Reader,
        container: &ContainerBrief,
    ) -> Result<()> {
        let name = container.name();
        let (mut groups, mut matches) = (HashMap::<String, Group>::new(), 0);
        let look_at = |line: Line| {
            let is_match = self.expression.as_ref().map_or_else(
                || is_error(&line.text),
                |expression| expression.is_match(&line.text),
            );
            if is_match {
                matches += 1;
                let group = Group::of(&line.cut_to(MAX_EXAMPLE_CHARS, self.expression.as_ref()));
                let has_room = groups.len() < MAX_PATTERNS;
                match groups.get_mut(&group.pattern) {
                    Some(known) => known.merge(group),
                    None => groups.extend(has_room.then(|| (group.pattern.clone(), group))),
                }
            }
        };
        let source = Source::of_container(cx, &container.id, "").await?;
        let ending = source
            .scan(cx, self.since, Some(MAX_LINES_OF_A_LOG), look_at)
            .await?;
        visit.note_gap(ending.gap, name);
        if ending.is_cut {
            visit.note("older lines of", &format!("Only the last {MAX_LINES_OF_A_LOG} were searched. `container.logs` searches all."), name);
        }
        let mut tally = lock(&self.tally);
        tally.matches += matches;
        tally.lines += ending.count;
        tally.logs += usize::from(ending.count > 0 || ending.gap.is_none());
        groups
            .into_values()
            .for_each(|group| tally.add(group, format!("{}/{name}", visit.host)));
        Ok(())
    }
}

/// Its project or, if it has none, its own ID.
fn family(container: &ContainerBrief) -> &str {
    if container.labels.project.is_empty() {
        &container.id
    } else {
        &container.labels.project
    }
}

impl Tally {
    fn add(&mut self, group: Group, source: String) {
        let has_room = self.patterns.len() < MAX_PATTERNS;
        match self.patterns.get_mut(&group.pattern) {
            Some(known) => {
                known.group.merge(group);
                known.source_count += 1;
                known
                    .sources
                    .extend((known.sources.len() < MAX_NAMED_SOURCES).then_some(source));
            }
            None if has_room => {
                let pattern = Pattern {
                    group,
                    sources: vec![source],
                    source_count: 1,
                };
                self.patterns.insert(pattern.group.pattern.clone(), pattern);
            }
            None => {}
        }
    }
}

impl Row {
    fn of(
        Pattern {
            group,
            mut sources,
            source_count,
        }: Pattern,
    ) -> Self {
        sources.sort();
        let more = (source_count > sources.len())
            .then(|| format!(" and {} more", source_count - sources.len()));
        Self {
            count: group.count,
            sources: sources.join(", ") + &more.unwrap_or_default(),
            log: Untrusted::new(group.example),
            first: (group.count > 1).then(|| to_the_second(group.first)),
            last: to_the_second(group.last),
        }
    }
}

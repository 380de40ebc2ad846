//! The sources that make up one log. One that is slow or cannot be read is named, and hides no other.
//!
//! A project's log is read container by container. Arcane's own project socket loses the stream of
//! each line and, on early versions, ignores `since` and stamps every line with the time of sending.

use std::sync::Mutex;

use arcane_common::text::listed;
use arcane_common::{Result, lock};
use arcane_engine::{Reader, Request};
use futures_util::future::join_all;
use indexmap::IndexMap;
use jiff::Timestamp;

use super::line::Line;
use super::select::Newest;
use super::socket::Ending;
use super::source::Source;
use crate::model::Runtime;

const MAX_NAMED: usize = 8;

pub struct Sources(Vec<Source>);

/// How the reading of all sources went.
pub struct Reading {
    pub count: usize,
    /// Why the lines may not be all.
    pub note: Option<String>,
}

impl Sources {
    /// The log of one container or swarm service.
    pub async fn one(cx: &Reader, request: Request) -> Result<Self> {
        let source = Source::new(request, "");
        source.learn_secrets(cx).await.map(|()| Self(vec![source]))
    }

    /// A line is marked with its service or, where that has replicas, with its container.
    pub async fn of_project(cx: &Reader, project_id: &str, services: &[String]) -> Result<Self> {
        let project = Runtime::get(cx, project_id).await?;
        let wanted = project.chosen(services)?;
        let mut sources = Vec::new();
        for service in project
            .deployed()
            .filter(|service| wanted.contains(&service.name.as_str()))
        {
            let replicas = project
                .deployed()
                .filter(|other| other.name == service.name);
            let name = if replicas.count() > 1 {
                &service.container_name
            } else {
                &service.name
            };
            sources.push(Source::of_container(cx, &service.container_id, name).await?);
        }
        Ok(Self(sources))
    }

    /// Hands every line of every source to `take`.
    pub async fn scan(
        &self,
        cx: &Reader,
        since: Option<Timestamp>,
        take: impl FnMut(Line) + Send,
    ) -> Result<Reading> {
        let take = Mutex::new(take);
        let scans = self
            .0
            .iter()
            .map(|source| source.scan(cx, since, None, |line| lock(&take)(line)));
        self.reading(cx, join_all(scans).await)
    }

    /// The last `count` lines of all sources together.
    pub async fn newest(
        &self,
        cx: &Reader,
        count: usize,
        since: Option<Timestamp>,
    ) -> Result<(Vec<Line>, Reading)> {
        let mut newest = Newest::new(count);
        let tails = join_all(self.0.iter().map(|source| source.newest(cx, count, since))).await;
        let mut keep = |(lines, ending): (Vec<Line>, Ending)| {
            lines.into_iter().for_each(|line| newest.offer(line));
            ending
        };
        let endings = tails.into_iter().map(|tail| tail.map(&mut keep)).collect();
        let reading = self.reading(cx, endings)?;
        Ok((newest.into_sorted(), reading))
    }

    /// It fails only if no source could be read.
    fn reading(&self, cx: &Reader, endings: Vec<Result<Ending>>) -> Result<Reading> {
        if let Some(Err(error)) = endings
            .first()
            .filter(|_| endings.iter().all(Result::is_err))
        {
            return Err(error.clone());
        }
        let mut gaps: IndexMap<String, Vec<&str>> = IndexMap::new();
        for (source, ending) in self.0.iter().zip(&endings) {
            let gap = match ending {
                Ok(ending) => ending.gap.map(|gap| gap.to_string()),
                Err(error) => Some(format!("Not read: {}", cx.screen().line(&error.cause()))),
            };
            if let Some(gap) = gap {
                gaps.entry(gap).or_default().push(&source.name);
            }
        }
        let sentence = |(gap, names): (String, Vec<&str>)| match names[..] {
            [""] => gap,
            _ => format!("{}: {gap}", listed(&names, MAX_NAMED)),
        };
        let count = endings.iter().flatten().map(|ending| ending.count).sum();
        let note = match gaps.is_empty() {
            true => (count == 0).then(|| "Arcane sent no lines.".to_owned()),
            false => Some(Vec::from_iter(gaps.into_iter().map(sentence)).join(" ")),
        };
        Ok(Reading { count, note })
    }
}

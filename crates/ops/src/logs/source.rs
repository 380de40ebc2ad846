//! The log of one container or swarm service, read with as few sockets as it takes, and scrubbed.

use arcane_common::{Result, Untrusted};
use arcane_engine::{Reader, Request, Screen};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::OnceCell;

use super::line::Line;
use super::pieces::updates;
use super::select::Newest;
use super::socket::{Ending, Entry, FULL_BATCH, Query, Reach, drain};

/// By how much a tail is widened when long lines have used it up.
const WIDENING: usize = 8;

pub struct Source {
    request: Request,
    /// What its lines are marked with, where there are several sources.
    pub name: String,
    knows_secrets: OnceCell<()>,
}

/// The last lines of a log as they came. They fit one batch, so Docker finds them at once and their end is plain.
pub struct Glance {
    entries: Vec<Entry>,
    pub ending: Ending,
}

/// Turns entries into scrubbed lines.
struct Scrubbing<'s> {
    name: &'s str,
    /// A private key spans lines, and the other stream's lines can come between them.
    screens: [Screen<'s>; 2],
}

impl Source {
    pub fn new(request: Request, name: &str) -> Self {
        Self {
            request,
            name: name.to_owned(),
            knows_secrets: OnceCell::new(),
        }
    }

    pub async fn of_container(cx: &Reader, container_id: &str, name: &str) -> Result<Self> {
        let request = cx.request("container.logs", json!({"containerId": container_id}));
        Ok(Self::new(request.await?, name))
    }

    /// This also finds a missing object or an offline host, for which the socket would only be silent.
    pub async fn learn_secrets(&self, cx: &Reader) -> Result<()> {
        let learn = async || match cx.learn_secrets_of(&self.request).await {
            Err(error) if error.is_unavailable() && cx.screen().shows_secrets() => Ok(()),
            Err(error) if error.is_unavailable() => Err(error
                .context("The log cannot be rid of its object's secrets.")
                .hint("`reveal` shows it as it is.")),
            other => other,
        };
        self.knows_secrets.get_or_try_init(learn).await.copied()
    }

    pub async fn glance(&self, cx: &Reader) -> Result<Glance> {
        self.glance_at(cx, FULL_BATCH - 1).await
    }

    /// The same for more lines than one batch holds.
    pub async fn glance_at(&self, cx: &Reader, tail: usize) -> Result<Glance> {
        let (mut entries, query) = (
            Vec::new(),
            Query {
                tail: Some(tail),
                ..Query::default()
            },
        );
        let ending = drain(cx, &self.request, query, |entry| entries.push(entry)).await?;
        Ok(Glance { entries, ending })
    }

    /// Hands every line since a time to `take`, in no order. `most` bounds the lines that are asked for.
    pub async fn scan(
        &self,
        cx: &Reader,
        since: Option<Timestamp>,
        most: Option<usize>,
        mut take: impl FnMut(Line),
    ) -> Result<Ending> {
        let Glance {
            mut entries,
            ending,
        } = self.glance(cx).await?;
        let glanced = entries.len();
        entries.retain(|entry| since.is_none_or(|since| entry.time >= since));
        if !entries.is_empty() {
            self.learn_secrets(cx).await?;
        }
        let mut scrubbing = Scrubbing::new(cx, &self.name);
        if !ending.is_cut || entries.len() < glanced {
            entries
                .iter()
                .for_each(|entry| scrubbing.each_line(entry, &mut take));
            return Ok(Ending {
                count: entries.len(),
                is_cut: false,
                ..ending
            });
        }
        // A tail that is shorter than the glance may hold only one of the two streams.
        let reach = Reach::of(
            entries
                .iter()
                .filter(|_| most.is_none_or(|most| most >= FULL_BATCH)),
        );
        let query = Query {
            tail: most,
            since,
            reach: Some(reach),
        };
        drain(cx, &self.request, query, |entry| {
            scrubbing.each_line(&entry, &mut take)
        })
        .await
    }

    /// The last `count` lines, oldest first.
    pub async fn newest(
        &self,
        cx: &Reader,
        count: usize,
        since: Option<Timestamp>,
    ) -> Result<(Vec<Line>, Ending)> {
        self.learn_secrets(cx).await?;
        // The oldest line of a tail may be the end of a longer one, and begin in the middle of a secret.
        let (mut tail, mut needs_glance) = ((count + 1).max(FULL_BATCH - 1), since.is_some());
        loop {
            let mut newest = Newest::new(count);
            let mut offer = |line: Line| {
                if !line.is_redrawn {
                    newest.offer(line.cut(None));
                }
            };
            let ending = if needs_glance {
                self.scan(cx, since, Some(tail), offer).await?
            } else {
                let (mut scrubbing, query) = (
                    Scrubbing::new(cx, &self.name),
                    Query {
                        tail: Some(tail),
                        ..Query::default()
                    },
                );
                drain(cx, &self.request, query, |entry| {
                    scrubbing.each_line(&entry, &mut offer)
                })
                .await?
            };
            if ending.is_doubtful && !needs_glance {
                needs_glance = true;
            } else if ending.is_cut && ending.count <= count {
                tail *= WIDENING;
            } else {
                return Ok((newest.into_sorted(), ending));
            }
        }
    }
}

impl Glance {
    /// What `judge` makes of the lines before they are scrubbed, which takes requests. It must keep no text.
    pub fn judge<T: Copy>(&self, judge: impl FnOnce(&[Line]) -> T) -> T {
        let mut lines = Vec::new();
        for entry in &self.entries {
            each_line(entry, "", str::to_owned, &mut |line| {
                lines.extend((!line.is_redrawn).then(|| line.cut(None)))
            });
        }
        lines.sort();
        judge(&lines)
    }
}

impl<'s> Scrubbing<'s> {
    fn new(cx: &'s Reader, name: &'s str) -> Self {
        Self {
            name,
            screens: [cx.screen(), cx.screen()],
        }
    }

    fn each_line(&mut self, entry: &Entry, take: &mut dyn FnMut(Line)) {
        let screen = &mut self.screens[usize::from(entry.is_stderr)];
        each_line(
            entry,
            self.name,
            |part| screen.line(&Untrusted::new(part)),
            take,
        );
    }
}

/// One entry is several lines if its program has drawn over it.
fn each_line(
    entry: &Entry,
    name: &str,
    mut scrub: impl FnMut(&str) -> String,
    take: &mut dyn FnMut(Line),
) {
    let (task, message) = split_swarm_labels(entry.message.unscrubbed());
    for (place, (part, is_redrawn)) in updates(message).enumerate() {
        take(Line {
            time: entry.time,
            sequence: entry.sequence,
            place,
            is_stderr: entry.is_stderr,
            is_redrawn,
            source: task.unwrap_or(name).to_owned(),
            text: scrub(part),
        });
    }
}

/// A swarm service's line begins with labels, of which the start of the task's ID is worth keeping.
fn split_swarm_labels(message: &str) -> (Option<&str>, &str) {
    if !message.starts_with("com.docker.swarm.") {
        return (None, message);
    }
    let (labels, text) = message.split_once(' ').unwrap_or((message, ""));
    (
        labels
            .split_once("task.id=")
            .and_then(|(_, id)| id.get(..6)),
        text,
    )
}

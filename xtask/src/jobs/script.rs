//! The twenty jobs. Each starts from the names in its question alone, and ends by checking the truth.

use anyhow::{Context, Result};

use super::assistant::Assistant;
use super::truth::Truth;
use super::{home_lab, with_data};

pub const QUESTIONS: [&str; 20] = [
    "Is anything broken on any host?",
    "What makes `photos-server-1` restart?",
    "What makes `wiki` unhealthy?",
    "Which error did `chatty` log?",
    "Show all local containers and their states",
    "Which containers use `nginx:1.27`, on any host?",
    "Run `blog` with `LOG_LEVEL=debug`",
    "Upgrade `shop` and `notes`",
    "Back up `blog_data`, then get a lost `posts.db` back",
    "Deploy a new project, then delete it",
    "Find errors in all logs, the busiest containers and full disks",
    "Upgrade every project, and report on it",
    "Take a pinned project to a tag that ruins its data",
    "Delete `ledger` with its data, and undo that",
    "Transfer `ledger` to the other host",
    "Change the database password of `ledger`",
    "Start an application on PostgreSQL with a new password",
    "Spoil a password of `blog`, and undo that",
    "Limit the memory of `media`, then stop and start it",
    "List the last hour's changes on all hosts",
];
/// The jobs up to this one only read.
pub const LAST_READ: usize = 6;
/// The later jobs need real databases and a second Docker host.
pub const LAST_SIMULATED: usize = 10;

pub struct Hosts {
    pub local: Truth,
    pub edge: Option<Truth>,
}

pub async fn run(
    number: usize,
    assistant: &mut Assistant,
    hosts: &Hosts,
    image: &str,
) -> Result<()> {
    let local = &hosts.local;
    let edge = || hosts.edge.as_ref().context("it needs --edge-docker");
    match number {
        1 => home_lab::overview(assistant).await,
        2 => {
            home_lab::diagnose(
                assistant,
                "photos-server-1",
                "password authentication failed",
            )
            .await
        }
        3 => home_lab::diagnose(assistant, "wiki", "404").await,
        4 => home_lab::search_log(assistant).await,
        5 => home_lab::inventory(assistant, local).await,
        6 => home_lab::search_image(assistant, local).await,
        7 => home_lab::set_variable(assistant, local).await,
        8 => home_lab::upgrade(assistant, local).await,
        9 => home_lab::restore(assistant, local).await,
        10 => home_lab::life_cycle(assistant, local, image).await,
        11 => with_data::survey(assistant).await,
        12 => with_data::upgrade_all(assistant, local).await,
        13 => with_data::move_tag(assistant, local).await,
        14 => with_data::destroy_and_undo(assistant, local).await,
        15 => with_data::transfer(assistant, local, edge()?).await,
        16 => with_data::rotate(assistant, edge()?).await,
        17 => with_data::set_up(assistant, local).await,
        18 => with_data::overwrite_and_undo(assistant, local).await,
        19 => with_data::limit_and_cycle(assistant, local).await,
        _ => with_data::changes(assistant).await,
    }
}

//! Finds actions by what a person would call them.

mod document;
mod index;
mod query;
mod words;

use std::sync::Arc;

pub(crate) use index::Index;
use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::action::{Action, Actions};
use crate::policy::Policy;
use crate::signature::{HOST, Param};
use arcane_common::json::drop_empty;
use arcane_common::json::{Object, object};
use arcane_common::text::{closest, shorten};

pub const DEFAULT_LIMIT: usize = 5;
pub const MAX_LIMIT: usize = 20;
/// Words beyond this many characters of a query are not searched for.
const MAX_QUERY_CHARS: usize = 300;
/// The first result is the likely one, so it gets more room for its parameters.
const PARAMS_CHARS: [usize; 2] = [560, 130];
/// A result that scores less than this share of the first is not worth its tokens.
const STRAY: f32 = 0.33;

#[derive(Clone, Copy)]
pub struct Search<'c> {
    actions: &'c Actions,
    index: &'c Index,
}

impl<'c> Search<'c> {
    pub(crate) fn new(actions: &'c Actions, index: &'c Index) -> Self {
        Self { actions, index }
    }

    /// The actions that match, best first, whether or not they are offered.
    pub fn rank(self, query: &str) -> impl Iterator<Item = &'c Arc<Action>> {
        self.scored(query).map(|(action, _)| action)
    }

    /// The answer to a query: enough about each action to call it, or the domains if none matches.
    pub fn answer(self, policy: &Policy, query: &str, limit: usize) -> Object {
        let mut ranked = self.scored(query).peekable();
        // Without this, a model would keep searching for what the operator has switched off.
        let withheld = ranked.peek().and_then(|(best, _)| {
            Some(format!(
                "`{}` fits best, but {}.",
                best.id(),
                policy.withholds(best)?
            ))
        });
        let mut offered = ranked
            .filter(|(action, _)| policy.withholds(action).is_none())
            .peekable();
        let floor = offered.peek().map_or(0.0, |(_, best)| best * STRAY);
        let close = offered
            .take_while(|(_, score)| *score >= floor)
            .take(limit.clamp(1, MAX_LIMIT));
        let results: Vec<Value> = close
            .enumerate()
            .map(|(rank, (action, _))| hit(action, policy, rank))
            .collect();
        let is_empty = results.is_empty();
        let mut answer = object(json!({"results": results}));
        answer.extend(withheld.map(|reason| ("withheld".to_owned(), reason.into())));
        if is_empty {
            let offered = self
                .actions
                .values()
                .filter(|action| policy.withholds(action).is_none());
            let domains: IndexSet<&str> = offered.map(|action| action.domain()).collect();
            answer.insert(
                "domains".to_owned(),
                domains.into_iter().collect::<Vec<_>>().join(", ").into(),
            );
            answer.insert(
                "hint".to_owned(),
                "Nothing matches. Search again with one of the domains and a verb.".into(),
            );
        }
        answer
    }

    /// The IDs that a wrong one was most likely meant to be: by spelling, then by meaning.
    pub(crate) fn nearest(self, id: &str) -> Vec<&'c str> {
        let bound = || {
            self.actions
                .values()
                .filter(|action| action.unbound().is_none())
                .map(|action| action.id())
        };
        let by_spelling = closest(id, bound(), 3);
        let by_meaning = self
            .rank(id)
            .filter(|action| action.unbound().is_none())
            .map(|action| action.id())
            .take(2);
        let slip = by_spelling
            .first()
            .copied()
            .filter(|known| strsim::osa_distance(known, id) <= 2);
        let all: IndexSet<&str> = slip
            .into_iter()
            .chain(by_meaning)
            .chain(by_spelling)
            .collect();
        all.into_iter().take(4).collect()
    }

    /// The matches with their scores, best first. A query that is an action's ID puts that action on top.
    fn scored(self, query: &str) -> impl Iterator<Item = (&'c Arc<Action>, f32)> + use<'c> {
        let ranked = self.index.rank(&shorten(query, MAX_QUERY_CHARS));
        let best = ranked.first().map_or(0.0, |(_, score)| *score);
        let exact = self.actions.get(query.trim());
        let others = ranked
            .into_iter()
            .filter_map(|(position, score)| Some((self.actions.get_index(position)?.1, score)));
        let others =
            others.filter(move |(action, _)| exact.is_none_or(|exact| exact.id() != action.id()));
        exact.map(|action| (action, best)).into_iter().chain(others)
    }
}

fn hit(action: &Action, policy: &Policy, rank: usize) -> Value {
    let signature = action.signature();
    // The tools' descriptions tell of the optional host and of paging once for all actions.
    let is_told = |param: &&Param| {
        !param.required && [HOST, "sort", "order", "start"].contains(&param.name.as_str())
    };
    let (required, optional): (Vec<&Param>, Vec<&Param>) = signature
        .visible()
        .filter(|param| !is_told(param))
        .partition(|param| param.required);
    let (described, plain): (Vec<&Param>, Vec<&Param>) = optional
        .into_iter()
        .partition(|param| action.entry().describes(&param.name));

    let mut room = PARAMS_CHARS[rank.min(1)];
    let mut params = Vec::new();
    let mut left_out = 0;
    for param in required.into_iter().chain(described).chain(plain) {
        let mut text = param.sketch();
        if rank == 0
            && action.entry().describes(&param.name)
            && text.len() + param.schema.description.len() < room / 2
        {
            text += &format!(" ({})", param.schema.description).replace(" ()", "");
        }
        if param.required || text.len() <= room {
            room = room.saturating_sub(text.len() + 2);
            params.push(text);
        } else {
            left_out += 1;
        }
    }
    params.extend((left_out > 0).then(|| format!("{left_out} more")));
    let mut hit = object(json!({
        "id": action.id(),
        "summary": action.entry().summary,
        "effect": policy.effect_of(action),
        "params": params.join(", "),
        "notes": if rank < 2 { action.entry().notes.as_str() } else { "" },
    }));
    drop_empty(&mut hit);
    hit.into()
}

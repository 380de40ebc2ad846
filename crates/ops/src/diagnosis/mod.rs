//! Names the cause of a fault, by joining facts that no single read shows.
//!
//! `gather` reads the [`Facts`], and each of the `rules` is a pure function from those to a [`Finding`].
//! `trouble` and `history` say how one container is doing and who has touched it, for the overview too.

mod address;
mod facts;
mod finding;
mod gather;
mod history;
mod listening;
mod rules;
#[cfg(test)]
mod tests;
mod trouble;

use address::Attempt;
use arcane_engine::Reader;
pub use facts::{Facts, Member};
use finding::Certainty;
pub use finding::Finding;
pub use gather::NotRead;
pub use history::{History, deploy_still_matters, has_only_waited};
use jiff::Timestamp;
pub use rules::NO_SPACE;
use trouble::RECENT;
pub use trouble::{CODES_OF_A_STOP, Restart, Trouble, state_in_words};

use crate::logs::{Line, errors};
use crate::model::Container;

/// What an answer says in place of a finding.
pub const NO_CAUSE: &str = "The facts show no cause that is known here. Judge by the evidence.";

/// Whether a container that runs has lately failed to reach another, and has not said since that it works.
/// An attempt can take a minute to time out, so such an error need not repeat to matter.
pub fn has_failed_to_connect(log: &[Line], now: Timestamp) -> bool {
    errors(log).iter().any(|group| {
        now.duration_since(group.last) <= RECENT
            && Attempt::in_line(&group.example).is_some()
            && !group.is_overcome_in(log)
    })
}

/// Whether a finding about the container is at least likely.
pub async fn has_likely_cause(cx: &Reader, container: Container) -> bool {
    let name = container.name().to_owned();
    let (facts, _) = Facts::of_container(cx, container).await;
    let is_it = |finding: &Finding| {
        finding.is_about_a_container()
            && finding.concerns(&name)
            && finding.certainty <= Certainty::Likely
    };
    rules::apply(&facts).iter().any(is_it)
}

/// What the rules make of the facts, with calls that go to the right host.
pub fn findings(cx: &Reader, facts: &Facts) -> Vec<Finding> {
    let mut findings = rules::apply(facts);
    if cx.host() != cx.config().default_environment {
        findings
            .iter_mut()
            .for_each(|finding| finding.move_to_host(cx.host()));
    }
    findings
}

//! The yes that a destructive plan or a reveal needs.

use arcane_catalog::{Confirm, Effect};
use arcane_common::json::object;
use arcane_common::text::shorten;
use arcane_common::{Error, Fault, Json, Result, Untrusted};
use serde_json::{Value, json};

use super::planned::PlannedCall;
use crate::gate::{Gate, visible};
use crate::jobs::{Answer, Question};
use crate::workflow::Terms;

const MAX_ARGUMENTS_CHARS: usize = 600;

/// Returns once the call may go ahead, and says whether the user was asked. A plan that safe mode holds
/// back takes nothing, so it needs no yes.
pub(super) async fn obtain(call: &PlannedCall, is_held_back: bool) -> Result<bool> {
    let (cx, entry) = (&call.planner, call.given.action.entry());
    let (plan, terms) = (call.snapshot(), cx.terms());
    let (reveals, is_destructive) = (plan.reveals, plan.effect == Effect::Destructive);
    if is_held_back || terms.settle(&plan) || !(is_destructive || reveals) {
        return Ok(false);
    }

    // The preview of a composite call is where its parts are named.
    let mut impact = if is_destructive || entry.composite {
        call.impact().await?
    } else {
        Vec::new()
    };
    if reveals {
        impact
            .push("Secrets would be shown in clear to the assistant and its provider.".to_owned());
    }
    let what = in_a_line(call);
    let question = Question {
        text: wording(
            &cx.scope.gate,
            &format!("{}: {what}", entry.summary),
            &impact,
        ),
        scope: json!([
            call.action(),
            cx.own.args,
            reveals,
            call.snapshot().outline()
        ])
        .to_string(),
    };
    let kind = if is_destructive {
        "is destructive"
    } else {
        "reveals secrets"
    };
    let unconfirmed = Error::new(
        Fault::Unconfirmed,
        format!("Nothing was done: {what} {kind} and needs confirmation."),
    )
    .details(json!({"impact": impact}));

    let only_user_counts = cx.context().access.policy.confirm == Confirm::Human;
    match cx.context().job.ask(question).await {
        Answer::Yes => Ok(true),
        Answer::Deferred => Err(Error::new(Fault::Deferred, "The user is being asked.")),
        Answer::No => Err(Error::new(Fault::Declined, format!("Nothing was done: the user declined {what}."))
            .hint("Do not retry or look for another way. If no question was shown, the operator can change ARCANE_MCP_ELICITATION.")),
        Answer::Dismissed => {
            let confirming = Terms { is_confirmed: !only_user_counts, ..terms };
            let way_on = match confirming.settle(&plan) {
                true => "If they agree, repeat the call with confirm: true.",
                false => "Repeating the call asks again. If the client never shows a question, the operator can set ARCANE_MCP_ELICITATION=false.",
            };
            Err(Error::new(Fault::Unconfirmed, format!("Nothing was done: the question about {what} was closed with no answer. The client may have done that without showing it."))
                .details(json!({"impact": impact}))
                .hint(format!("Tell the user what it would affect. {way_on}")))
        }
        // The client has offered to ask, and cannot after all.
        Answer::CannotAsk if terms.is_confirmed => Ok(false),
        Answer::CannotAsk if only_user_counts => Err(unconfirmed
            .hint("With ARCANE_MCP_CONFIRM=human only the user's own yes counts, and this client cannot ask for it.")),
        Answer::CannotAsk => Err(unconfirmed.hint("Tell the user what it would affect. If they agree, repeat the call with confirm: true.")),
    }
}

/// Only we can begin a line of the question: what a name or a file carries over a line's end stands behind a bar.
fn wording(gate: &Gate, heading: &str, impact: &[String]) -> String {
    let quoted = |text: &str| {
        text.trim_end()
            .replace("\r\n", "\n")
            .replace(['\r', '\n'], "\n  | ")
    };
    let lines = impact.iter().map(|line| format!("\n- {}", quoted(line)));
    let text = quoted(heading) + &lines.collect::<String>();
    visible(gate.own(text).text("")).into_owned()
}

/// The action and its arguments, identifiers as the caller gave them and the rest masked.
pub(super) fn in_a_line(call: &PlannedCall) -> String {
    let (given, gate) = (&call.given, &call.planner.scope.gate);
    let entry = given.action.entry();
    if entry.composite {
        return format!("`{}`", call.action());
    }
    let mut shown = object(gate.own(given.identifiers()));
    shown.extend(object(gate.mask_arguments(given.values())));
    for name in entry
        .shown_whole
        .iter()
        .filter(|name| given.args.contains_key(*name))
    {
        // This call's gate has learned the argument itself as a secret.
        shown[name] = Gate::default()
            .quote(&Untrusted::new(given.args.text(name)))
            .into();
    }
    let max_chars = if entry.shown_whole.is_empty() {
        MAX_ARGUMENTS_CHARS
    } else {
        usize::MAX
    };
    format!(
        "`{}` {}",
        call.action(),
        shorten(&Value::from(shown).to_string(), max_chars)
    )
}

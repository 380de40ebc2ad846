//! The client behind one tool call: the way to its user, and to its progress bar.
//!
//! A legacy client is asked by a request of ours. A modern one gets the question as the call's result,
//! and repeats the call with the answer.

use std::sync::OnceLock;
use std::time::Duration;

use arcane_engine::{Answer, Caller, Progress, Question};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, InputRequiredResult, ProgressNotificationParam, ProtocolVersion,
};
use serde_json::{Value, json};

use super::confirmations::Confirmations;
use super::options::Options;
use super::protocol::{Context, Outcome, build};
use super::tenant::Tenant;

/// How long a legacy client's user may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// The name of the question, and of the one field in its form.
const FIELD: &str = "confirm";

pub struct Client<'c> {
    options: &'c Options,
    confirmations: &'c Confirmations,
    tenant: &'c Tenant,
    context: &'c Context,
    /// On a repeated call: our sealed state, and the user's answer.
    answered: Option<(String, Value)>,
    /// The form and the sealed state to send back, once a question has been deferred.
    deferred: OnceLock<(Value, String)>,
}

impl<'c> Client<'c> {
    pub fn new(
        options: &'c Options,
        confirmations: &'c Confirmations,
        tenant: &'c Tenant,
        request: CallToolRequestParams,
        context: &'c Context,
    ) -> Self {
        let answer = request
            .input_responses
            .and_then(|mut responses| responses.remove(FIELD));
        Self {
            options,
            confirmations,
            tenant,
            context,
            answered: request.request_state.zip(answer),
            deferred: OnceLock::new(),
        }
    }

    /// Whether the client speaks this revision of the protocol or a later one.
    pub fn speaks(&self, revision: ProtocolVersion) -> bool {
        self.context
            .protocol_version()
            .is_some_and(|spoken| spoken.as_str() >= revision.as_str())
    }

    /// The result that carries the deferred question to the client.
    pub fn into_question(self) -> Outcome<InputRequiredResult> {
        let (form, state) = self.deferred.into_inner().unwrap_or_default();
        let requests = build(json!({FIELD: {"method": "elicitation/create", "params": form}}))?;
        Ok(InputRequiredResult::new(Some(requests), Some(state)))
    }

    /// rmcp would send a form even to a client that never said it could show one.
    pub fn shows_forms(&self) -> bool {
        let capabilities = self.context.client_capabilities();
        let declared = capabilities.and_then(|capabilities| capabilities.elicitation);
        self.options.elicitation
            && declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
    }

    async fn ask_by_result(&self, question: &Question) -> Answer {
        let principal_id = self.tenant.session.principal_id();
        // A state that is used, old, or for anything else counts for nothing, and the user is asked again.
        if let Some((state, answer)) = &self.answered
            && Box::pin(self.confirmations.redeem(state, principal_id, question)).await
        {
            return judge(answer);
        }
        let state = self.confirmations.issue(principal_id, question);
        self.deferred.get_or_init(|| (form(question), state));
        Answer::Deferred
    }
}

impl Caller for Client<'_> {
    async fn ask(&self, question: &Question) -> Answer {
        if !self.shows_forms() {
            Answer::CannotAsk
        } else if self.speaks(ProtocolVersion::V_2026_07_28) {
            self.ask_by_result(question).await
        } else {
            Box::pin(ask_by_request(self.context, question)).await
        }
    }

    async fn progress(&self, progress: Progress) {
        let Some(token) = self.context.meta.get_progress_token() else {
            return;
        };
        let notification = ProgressNotificationParam::new(token, progress.count as f64)
            .with_message(progress.message);
        // A client that has gone needs no progress.
        let _ = Box::pin(self.context.peer.notify_progress(notification)).await;
    }
}

async fn ask_by_request(context: &Context, question: &Question) -> Answer {
    let Ok(form) = build(form(question)) else {
        return Answer::CannotAsk;
    };
    match context
        .peer
        .create_elicitation_with_timeout(form, Some(ANSWER_TIMEOUT))
        .await
    {
        Ok(answer) => judge(&json!(answer)),
        // Some clients declare the capability and then lack the method.
        Err(ServiceError::McpError(_)) => Answer::CannotAsk,
        Err(_) => Answer::Dismissed,
    }
}

/// One required boolean: some clients accept a form without fields with nobody asked.
fn form(question: &Question) -> Value {
    let field = json!({"type": "boolean", "title": "Go ahead"});
    json!({"mode": "form", "message": question.text, "requestedSchema": {"type": "object", "properties": {FIELD: field}, "required": [FIELD]}})
}

fn judge(answer: &Value) -> Answer {
    if answer["action"] == "accept" && answer["content"][FIELD] == true {
        Answer::Yes
    } else if answer["action"] == "cancel" {
        Answer::Dismissed
    } else {
        Answer::No
    }
}

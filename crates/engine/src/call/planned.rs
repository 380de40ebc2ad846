//! One call through policy, arguments, names and its plan, and later through `apply`.

use std::sync::Arc;

use arcane_catalog::arguments::{Author, Shape, take_common, validate};
use arcane_catalog::{Action, Catalog, Confirm, Effect, Generation, HOST, Secrets, table};
use arcane_common::{Error, Fault, Object, Result, lock};

use super::terms::{Call, CallOptions, Form};
use super::{fan_out, present};
use crate::access::Access;
use crate::gate::{Extent, Outcome};
use crate::jobs::Job;
use crate::workflow::{Plan, Planner, Prepared, Reader, Request, Scope, Terms, Writer};

/// A call that has been checked and planned, and has done nothing yet.
pub struct PlannedCall {
    pub(super) planner: Planner,
    /// Nothing for a read of several hosts, which is planned on each.
    prepared: Option<Box<dyn Prepared>>,
    /// The request with the names that the caller used.
    pub(super) given: Request,
    pub(super) shape: Shape,
    pub(super) options: CallOptions,
    pub(super) reveals: bool,
    /// How many turns had ended when the planning began.
    releases: u64,
}

impl PlannedCall {
    pub fn action(&self) -> &str {
        self.given.action.id()
    }

    pub fn effect(&self) -> Effect {
        lock(&self.planner.plan).effect
    }

    pub(super) fn snapshot(&self) -> Plan {
        lock(&self.planner.plan).clone()
    }

    pub(super) async fn plan(scope: &Arc<Scope>, call: Call, host: &str) -> Result<Self> {
        let Call {
            action,
            mut params,
            confirm,
            options,
            ..
        } = call;
        let (access, registry) = (&scope.context.access, &scope.context.registry);
        if options.is_rate_limited {
            access.account.rate.take()?;
        }
        let action = permitted(access, &action, options).await?;
        let common = take_common(&action, &mut params)?;
        lock(&scope.record).reveal = common.reveal;
        if common.reveal {
            check_reveal(access, options)?;
        }
        let mut given = checked_request(action, params, host, options)?;
        if options.form == Form::Shaped && given.action.entry().lean && common.shape.is_summary() {
            given.item_paths = given
                .action
                .entry()
                .row
                .iter()
                .map(|column| column.path.clone())
                .collect();
        }
        if options.form == Form::Shaped
            && given.action.entry().lean
            && common.shape.is_all()
            && !fan_out::is_asked_for(&given)?
        {
            // A value takes at least two characters, so this is several times what the result has room for.
            given.enough_values = options.max_chars.map(|chars| chars.saturating_mul(2));
        }
        lock(&scope.record).set_subject(&given.action, &given.args);
        given.check_identifiers()?;
        registry.check_call(&given)?;
        let has_secrets = given.action.signature().body.is_some() || given.effect() != Effect::Read;
        if has_secrets {
            scope.gate.learn_arguments(given.values());
        }

        scope.extent.get_or_init(|| match options.form {
            Form::Redacted => Extent::Redacted,
            Form::Shaped if common.shape.is_summary() => Extent::Summary,
            _ => Extent::Whole,
        });

        let terms = Terms {
            is_confirmed: (confirm || common.confirm) && access.policy.confirm != Confirm::Human,
            defers_to_user: options.has_user && access.policy.confirm == Confirm::Auto,
            only_reads: options.only_reads,
            max_chars: options.max_chars,
        };
        let mut planned = Self {
            planner: Planner::new(&Reader::new(scope, given.clone()), terms),
            prepared: None,
            given,
            shape: common.shape,
            options,
            reveals: common.reveal,
            releases: access.shared.jobs.locks.releases(),
        };
        if fan_out::is_asked_for(&planned.given)? {
            lock(&planned.planner.plan).reveals = planned.reveals;
        } else {
            let request = planned.planner.resolve_names().await?;
            lock(&scope.record).set_subject(&request.action, &request.args);
            planned.prepare(request).await?;
        }
        if lock(&planned.planner.plan).reveals {
            scope
                .context
                .job
                .status
                .send_modify(|status| status.reveals = true);
        }
        Ok(planned)
    }

    /// Runs the previews, which add what the call would take to its plan.
    async fn preview(&self) -> Result<()> {
        let cx = &self.planner;
        if let Some(prepared) = &self.prepared {
            match cx.context().registry.describe(cx, &**prepared).await {
                Err(error) if error.is_unavailable() => cx.say(
                    error
                        .cause()
                        .after("What else it would affect could not be read. "),
                ),
                Err(error) => return Err(self.explain(error).await),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Whether the preview now names an object that the question did not. One request can take any number.
    async fn names_more_than(&self, agreed: &Plan) -> Result<bool> {
        if self.effect() != Effect::Destructive {
            return Ok(false);
        }
        self.preview().await?;
        let subjects = self.snapshot().subjects;
        Ok(subjects.iter().any(|name| !agreed.subjects.contains(name)))
    }

    /// What the call would take, in sentences that have passed the gate.
    pub(super) async fn impact(&self) -> Result<Vec<String>> {
        let (cx, entry) = (&self.planner, self.given.action.entry());
        self.preview().await?;
        cx.context()
            .access
            .account
            .shown
            .remember(&lock(&cx.context().listed));
        let mut lines: Vec<String> =
            serde_json::from_value(cx.scope.gate.own(self.snapshot().impact)).unwrap_or_default();
        if lines.is_empty() && !entry.notes.is_empty() {
            lines.push(entry.notes.clone());
        }
        lines.extend(cx.own.irreversible().map(|what| format!("It {what}.")));
        Ok(lines)
    }

    /// Takes its turn and does what was planned. If the world may have changed since, it plans again first.
    pub(super) async fn apply(mut self, was_asked: bool) -> Result<Outcome> {
        let context = Arc::clone(self.planner.context());
        let (locks, agreed) = (&context.access.shared.jobs.locks, self.snapshot());
        let waiting = |holder: &Job| {
            let id = if holder.owner == context.job.owner {
                format!("activityId {}", holder.id)
            } else {
                "another caller's".to_owned()
            };
            self.planner.progress(&format!(
                "Waiting for `{}` ({id}), which is changing the same object",
                holder.action
            ));
        };
        let _turn = self
            .planner
            .unless_interrupted(locks.take(&agreed.locks, &context.job, waiting))
            .await?;

        let had_company = !agreed.locks.is_empty() && locks.releases() != self.releases;
        // The parts of a composite call see to this themselves.
        let can_be_stale = agreed.effect != Effect::Read && !self.given.action.entry().composite;
        if can_be_stale && (was_asked || had_company || context.job.has_written()) {
            lock(&context.replies).clear();
            self.prepare(self.planner.own_request()).await?;
            // What earlier parts of the same job have changed was agreed to with them.
            let may_differ_from_question = was_asked && !context.job.has_written();
            if !agreed.covers(&self.snapshot())
                || (may_differ_from_question && self.names_more_than(&agreed).await?)
            {
                return Err(Error::refused("Nothing was done: things have changed, and the call would now take more than was agreed to.")
                    .hint("Make the call again, to see what it would take now."));
            }
        }
        if self.reveals {
            self.planner.scope.gate.show_secrets();
        }
        let writer = Writer::new(&self.planner, self.snapshot());
        let draft = match self.prepared.take() {
            Some(prepared) => prepared.apply(writer).await,
            None => {
                Box::pin(fan_out::run(
                    &writer,
                    self.planner.terms(),
                    self.options.form,
                ))
                .await
            }
        };
        match draft {
            Ok(draft) => present::result(&self, draft),
            Err(error) => {
                let remarks = std::mem::take(&mut *lock(&self.planner.scope.remarks));
                Err(self.explain(error.details(remarks)).await)
            }
        }
    }

    async fn prepare(&mut self, request: Request) -> Result<()> {
        self.planner = Planner::new(&self.planner.about(request), self.planner.terms());
        lock(&self.planner.plan).reveals = self.reveals;
        match self.planner.context().registry.prepare(&self.planner).await {
            Ok(prepared) => self.prepared = Some(prepared),
            Err(error) => return Err(self.explain(error).await),
        }
        Ok(())
    }

    /// Prepares a failure for the gate.
    async fn explain(&self, error: Error) -> Error {
        let cx = &self.planner;
        match error.fault() {
            // Arcane's message can quote the object's files.
            Fault::Failed => {
                let learned = Box::pin(cx.learn_secrets_of(&cx.own)).await;
                if learned.is_err_and(|error| error.is_unavailable()) {
                    cx.screen().note_gap();
                }
            }
            Fault::NotFound if self.options.suggests_names => {
                return Box::pin(cx.with_candidates(error)).await;
            }
            _ => {}
        }
        error
    }
}

/// The action, if this caller may run it.
async fn permitted(access: &Access, id: &str, options: CallOptions) -> Result<Arc<Action>> {
    let permitted_by = |catalog: &Catalog| {
        let action = catalog.require(id)?;
        let refusal = match options.form {
            Form::Shaped => access.policy.withholds(action),
            Form::Whole | Form::Redacted => access.policy.forbids(action),
        };
        match (refusal, options.only_reads) {
            (Some(refusal), _) => Err(Error::new(
                refusal.fault,
                format!("`{id}` is withheld: {refusal}."),
            )),
            (None, Some(other_tool)) if !action.can_be_read() => {
                Err(Error::bad_call(format!("`{id}` is not a read."))
                    .hint(format!("Run it with {other_tool}.")))
            }
            (None, _) => Ok(Arc::clone(action)),
        }
    };
    match access.shared.discovery.bound_for(id).await {
        Ok(catalog) => permitted_by(&catalog),
        // A call that no Arcane would serve is told so even while this one is down.
        Err(down) => {
            let in_either = permitted_by(&Catalog::built_in(Generation::V3))
                .or_else(|_| permitted_by(&Catalog::built_in(Generation::V2)));
            Err(in_either.err().unwrap_or(down))
        }
    }
}

fn check_reveal(access: &Access, options: CallOptions) -> Result<()> {
    if access.policy.secrets == Secrets::Never {
        return Err(Error::new(
            Fault::Forbidden,
            "`reveal` is switched off by ARCANE_MCP_SECRETS=never.",
        ));
    }
    options.only_reads.map_or(Ok(()), |other_tool| {
        let hint = match access.policy.read_only {
            true => "In read-only mode every tool is. The user can run `arcane-mcp call` with it."
                .to_owned(),
            false => format!("Run the call with {other_tool}."),
        };
        Err(Error::bad_call(
            "`reveal` needs confirmation, so a tool that is marked read-only refuses it.",
        )
        .hint(hint))
    })
}

fn checked_request(
    action: Arc<Action>,
    mut params: Object,
    host: &str,
    options: CallOptions,
) -> Result<Request> {
    let signature = action.signature();
    // Callers name their host out of habit, also for what belongs to Arcane as a whole.
    let ignores_host = || {
        table::domains()
            .get(action.domain())
            .is_some_and(|domain| domain.ignores_host)
    };
    if signature.get(HOST).is_none() && (action.effect() == Effect::Read || ignores_host()) {
        params.shift_remove(HOST);
    }
    if options.form != Form::Shaped && signature.get("limit").is_some() {
        params.insert("limit".to_owned(), (-1).into());
    }
    let args = validate(&action, params, Author::Caller)?;
    Ok(Request::new(action, args, host))
}

//! One call from its checks to its audit record. It can outlive its caller.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arcane_secrets::Known;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::arguments::{self, Author, Common};
use super::audit::Record;
use super::running::Status;
use super::step::View;
use super::work::Work;
use super::{Answer, Call, Purpose, Question, Reply, Session, Step, fan_out, lock, present};
use crate::catalog::{Action, Catalog, Effect, Generation, HOST};
use crate::client::failure::unknown_outcome;
use crate::json::Object;
use crate::procedures::guards;
use crate::{Error, Fault, Result, Secrets};

type Asked = (Question, oneshot::Sender<Answer>);

/// What the steps of one call share.
#[derive(Debug)]
pub(super) struct Job {
    pub session: Session,
    pub status: watch::Sender<Status>,
    pub record: Mutex<Record>,
    /// The secrets met so far, which free text must not repeat.
    pub known: Mutex<Known>,
    /// Whether the secrets of the call's own object have been added to `known`.
    pub subject_learned: tokio::sync::OnceCell<()>,
    /// Whole lists by request, kept until the first write: names, guards and previews ask for the same ones.
    pub lists: Mutex<HashMap<String, Arc<Vec<Value>>>>,
    /// In safe mode, what would have been done.
    pub plan: Mutex<Vec<Value>>,
    pub previewed: OnceLock<Vec<String>>,
    pub has_written: AtomicBool,
    /// Neither a shutdown nor the deadline may end it half-way.
    pub must_finish: AtomicBool,
    questions: mpsc::Sender<Asked>,
}

/// The caller's end of a job.
pub(super) struct Handle {
    pub work: Work,
    pub status: watch::Sender<Status>,
    pub questions: mpsc::Receiver<Asked>,
    pub cancel_on_drop: DropGuard,
}

impl Job {
    pub fn start(session: Session, call: Call) -> Handle {
        let status = watch::Sender::default();
        let (asker, questions) = mpsc::channel(1);
        let cancelled = CancellationToken::new();
        let record = Mutex::new(Record::new(&session, &call.origin, &call.action));
        let (known, subject_learned, lists, plan, previewed, has_written, must_finish) =
            Default::default();
        let jobs = session.arcane.jobs.clone();
        let job = Self {
            session,
            status: status.clone(),
            record,
            known,
            subject_learned,
            lists,
            plan,
            previewed,
            has_written,
            must_finish,
            questions: asker,
        };
        let work = Work::new(jobs.track_future(Arc::new(job).supervise(call, cancelled.clone())));
        Handle {
            work,
            status,
            questions,
            cancel_on_drop: cancelled.drop_guard(),
        }
    }

    pub async fn ask(&self, question: Question) -> Answer {
        let (answer, answered) = oneshot::channel();
        // A caller that has stopped waiting drops both ends.
        let _ = self.questions.send((question, answer)).await;
        answered.await.unwrap_or(Answer::CannotAsk)
    }

    async fn supervise(self: Arc<Self>, call: Call, cancelled: CancellationToken) -> Result<Reply> {
        let purpose = call.origin.purpose;
        let deadline = purpose.deadline(self.session.config().action_timeout);
        let mut work = Box::pin(self.run(call));
        let has_written = || self.has_written.load(Ordering::Relaxed);
        let interruption = async {
            // A client's timeout arrives as a cancellation, and must not leave a change half-made.
            let abandoned = async {
                cancelled.cancelled().await;
                if has_written() {
                    std::future::pending().await
                }
            };
            let (fault, cause) = tokio::select! {
                () = abandoned => (Fault::Cancelled, "The call was cancelled".to_owned()),
                () = self.session.arcane.stopping.cancelled() => (Fault::Cancelled, "The server is stopping".to_owned()),
                () = tokio::time::sleep(deadline) => {
                    (Fault::Timeout, format!("The action passed its deadline of {deadline:?} (ARCANE_MCP_ACTION_TIMEOUT)"))
                }
            };
            if self.must_finish.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
            if has_written() {
                unknown_outcome(&cause)
            } else {
                Error::new(fault, format!("{cause}."))
            }
        };
        let outcome = tokio::select! {
            biased;
            error = interruption => Err(error),
            outcome = &mut work => outcome,
        };
        let budget = if purpose.is_tool() {
            self.session.config().max_result_chars
        } else {
            usize::MAX
        };
        let outcome =
            outcome.map_err(|error| error.scrubbed(&lock(&self.known).scrubber()).within(budget));
        let was_preview = !lock(&self.plan).is_empty();
        lock(&self.record).write(&outcome, was_preview);
        outcome
    }

    async fn run(self: &Arc<Self>, call: Call) -> Result<Reply> {
        let Call {
            action,
            mut params,
            confirm,
            origin,
        } = call;
        let purpose = origin.purpose;
        if purpose != Purpose::Completion {
            self.session.admit()?;
        }
        let action = self.action(&action, purpose).await?;
        let common = arguments::take_common(&action, &mut params)?;
        let (mut step, given) = self.first_step(action, params, &common, purpose)?;

        let spans_hosts = fan_out::is_asked_for(&step)?;
        if !spans_hosts {
            step.resolve_names().await?;
            lock(&self.record).set_subject(&step.action, &step.args);
        }
        let checked_and_run = async {
            guards::check(&step).await?;
            step.obtain_consent(&given, confirm || common.confirm, common.reveal)
                .await?;
            if spans_hosts {
                fan_out::run(&step).await
            } else {
                step.perform().await
            }
        };
        match checked_and_run.await {
            Ok(value) => present::reply(&step, value, &common.shape, purpose).await,
            Err(error) => Err(step.explain(error, purpose).await),
        }
    }

    /// The action, if this caller may run it.
    async fn action(&self, id: &str, purpose: Purpose) -> Result<Arc<Action>> {
        let permitted = |catalog: &Catalog| {
            let action = catalog.require(id)?;
            let policy = self.session.policy();
            let reason = if purpose.is_view() {
                policy.forbids(action)
            } else {
                policy.withholds(action)
            };
            match reason {
                Some(reason) => Err(Error::new(
                    Fault::Withheld,
                    format!("`{id}` is withheld: {reason}."),
                )),
                None if purpose == Purpose::ReadTool && action.effect() != Effect::Read => {
                    Err(Error::bad_call(format!("`{id}` is not a read."))
                        .hint("Run it with arcane_execute_action."))
                }
                None => Ok(Arc::clone(action)),
            }
        };
        match self.session.arcane.discovery.bound_for(id).await {
            Ok(catalog) => permitted(&catalog),
            // A call that no Arcane would serve is told so even while this one is down.
            Err(down) => {
                let in_either = permitted(&Catalog::built_in(Generation::V3))
                    .or_else(|_| permitted(&Catalog::built_in(Generation::V2)));
                Err(in_either.err().unwrap_or(down))
            }
        }
    }

    /// Checks all that can be checked without Arcane. Also gives the arguments as the caller named them.
    fn first_step(
        self: &Arc<Self>,
        action: Arc<Action>,
        mut params: Object,
        common: &Common,
        purpose: Purpose,
    ) -> Result<(Step, Object)> {
        let secrets = self.session.policy().secrets;
        lock(&self.record).reveal = common.reveal;
        if common.reveal {
            self.status.send_modify(|status| status.is_revealed = true);
        }
        if common.reveal && secrets == Secrets::Never {
            return Err(Error::new(
                Fault::Withheld,
                "`reveal` is switched off by ARCANE_MCP_SECRETS=never.",
            ));
        }
        if common.reveal && purpose == Purpose::ReadTool {
            return Err(Error::bad_call("`reveal` needs confirmation.")
                .hint("Run the call with arcane_execute_action."));
        }
        let signature = action.signature();
        // Some actions moved from a host to Arcane as a whole, and callers name their host out of habit.
        if signature.get(HOST).is_none()
            && (action.effect() == Effect::Read || action.domain() == "notification")
        {
            params.shift_remove(HOST);
        }
        if purpose.is_view() && signature.get("limit").is_some() {
            params.insert("limit".to_owned(), (-1).into());
        }
        let given = arguments::validate(&action, params, Author::Caller)?;
        if signature.body.is_some() || action.effect() != Effect::Read {
            self.screen_secrets(&action, given.clone().into())?;
        }

        let view = match purpose {
            Purpose::Resource => View::Raw,
            _ if common.reveal || secrets == Secrets::Shown => View::Revealed,
            _ => View::Masked,
        };
        let is_summary = !purpose.is_view() && !common.shape.full && common.shape.fields.is_empty();
        let item_paths = if is_summary && action.entry().lean {
            crate::output::row_paths(action.entry())
        } else {
            Vec::new()
        };
        let step = Step {
            item_paths,
            ..Step::first(Arc::clone(self), action, given.clone(), view)
        };
        lock(&self.record).set_subject(&step.action, &step.args);
        step.check_identifiers()?;
        Ok((step, given))
    }

    /// Refuses to write a placeholder, and learns the secrets among the arguments, which Arcane's errors can quote.
    fn screen_secrets(&self, action: &Action, mut arguments: Value) -> Result<()> {
        if action.effect() != Effect::Read
            && let Some(path) = arcane_secrets::find_placeholder(&arguments)
        {
            return Err(Error::refused(format!("`{path}` holds a placeholder, which would overwrite the real secret."))
                .hint("Leave out what stays. `project.set_env` and `project.edit` change a file without its secrets."));
        }
        let identifiers = action
            .signature()
            .params
            .iter()
            .filter(|param| param.is_identifier());
        identifiers.for_each(|param| arguments[&param.name] = Value::Null);
        arcane_secrets::mask_request(&mut arguments, &mut lock(&self.known));
        Ok(())
    }
}

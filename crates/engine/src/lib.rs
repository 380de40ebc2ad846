//! The one way from a call to Arcane and back:
//! policy → arguments → names → plan → consent → apply → exit gate → audit.
//!
//! The engine is handed a [`Registry`] of workflows and guards, and knows none of them. Each folder uses
//! only those listed after it:
//!
//! - `call` runs one call through the stages above, as a job.
//! - `workflow` is what a workflow is written against: the registry, and the handles that read, plan and write.
//! - `access` is one principal's way to Arcane: transport, catalog, rate limit and audit log.
//! - `jobs` is the table of all calls in progress, and their locks.
//! - `gate` masks, shapes and cuts all that leaves.

mod access;
mod call;
mod config;
mod gate;
mod jobs;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod workflow;

pub use access::{Origin, Principal};
pub use arcane_client::failure::{host_failure, reported, unknown_outcome};
pub use arcane_client::{
    Attachment, Connection, Content, Credential, Download, Frame, Lease, Socket,
};
pub use call::{
    Arcane, Begun, Call, CallOptions, Caller, Form, PlannedCall, Progress, Session, Unattended,
    Work,
};
pub use config::Config;
pub use gate::{CallResult, Cleared, Extent, Failure, Outcome, Screen, aligned, markdown};
pub use jobs::{Answer, Question};
pub use workflow::{
    Activity, ActivityStatus, Draft, Host, List, OtherJob, Output, Planner, Read, Reader, Registry,
    Reply, Request, Workflow, Writer,
};

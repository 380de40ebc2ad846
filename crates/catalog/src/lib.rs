//! The actions: our entries, bound to the OpenAPI document of one Arcane. Nothing here does I/O.
//!
//! It answers all that can be known of a call without asking Arcane: whether the policy allows it, what
//! its arguments must be, where it goes, and how its result is summarised.

mod action;
pub mod arguments;
mod binder;
mod catalog;
mod coerce;
mod derive;
mod document;
mod entry;
pub mod find;
pub mod names;
mod policy;
mod row;
mod schema;
mod signature;
pub mod table;

pub use action::{Action, Route};
pub use catalog::Catalog;
pub use document::Generation;
pub use entry::{Condition, Domain, Effect, Entry, Merge, OperationName};
pub use policy::{Confirm, Patterns, Policy, Refusal, Secrets};
pub use row::Column;
pub use schema::{Kind, Schema};
pub use signature::{BodyKind, DROP_ANONYMOUS, HOST, Param, Place, Signature};

/// The action that lists Arcane's hosts.
pub const LIST_HOSTS: &str = "environment.list";
/// The action that reads Arcane's record of long work.
pub const GET_ACTIVITY: &str = "activity.get";
/// The action that lists those records.
pub const LIST_ACTIVITIES: &str = "activity.list";
/// The action that tells how long Arcane's manager has been running.
pub const GET_UPTIME: &str = "server.diagnostics";
/// The ID of the host on which Arcane's manager runs.
pub const MANAGER_HOST: &str = "0";
/// The action that follows a call which has answered `status: "running"`.
pub const WAIT: &str = "activity.wait";

//! What workflows are written against.
//!
//! A [`Reader`] can only read. A [`Planner`] is a reader that also lists the writes of a plan. A [`Writer`]
//! is made by the engine alone, for a plan that has its consent.

mod activity;
mod credential;
mod hosts;
mod names;
mod other_job;
mod outline;
mod plan;
mod planner;
mod reader;
mod registry;
mod reply;
mod request;
mod scope;
mod sending;
mod view;
mod wire;
mod writer;

pub use activity::{Activity, ActivityStatus};
pub use hosts::Host;
pub use other_job::OtherJob;
pub(crate) use plan::{Plan, Step};
pub use planner::Planner;
pub(crate) use planner::Terms;
pub use reader::Reader;
pub(crate) use registry::Prepared;
pub use registry::{Registry, Workflow};
pub use reply::{Draft, Output, Reply};
pub use request::Request;
pub(crate) use scope::{Context, Scope};
pub use view::{List, Read};
pub(crate) use wire::{PAGE_SIZE, preview};
pub use writer::Writer;

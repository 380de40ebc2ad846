//! An operator's everyday jobs, each in one call. They are built from other actions, so the modes,
//! exclusions, masking and the audit log hold for every step.

pub(crate) mod audit;
pub(crate) mod deploy;
pub(crate) mod diagnose;
pub(crate) mod edit;
pub(crate) mod overview;
mod pins;
mod tags;
pub(crate) mod upgrade;
mod verify;

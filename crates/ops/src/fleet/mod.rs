//! The questions that are put to every host.

mod audit;
mod overview;
mod upgrade;

pub use audit::audit;
pub use overview::overview;

pub use upgrade::Upgrade;

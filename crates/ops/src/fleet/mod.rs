//! The questions that are put to every host.

mod audit;
mod overview;

pub use audit::audit;
pub use overview::overview;

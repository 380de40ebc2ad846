//! The reads of networks and ports, whose replies Arcane gets wrong.

mod ports;
mod subnets;

pub use ports::ports;
pub use subnets::get;

//! A call from its caller to its audit record.

mod consent;
mod fan_out;
mod parts;
mod planned;
mod present;
mod session;
mod supervise;
mod terms;
mod waiting;
mod work;

pub use planned::PlannedCall;
pub use session::{Arcane, Session};
pub use terms::{Call, CallOptions, Caller, Form, Progress, Unattended};
pub use waiting::Begun;
pub use work::Work;

//! The questions that are put to every host. `survey` keeps each of them within bounds.

mod audit;
mod changes;
mod logs;
mod overview;
mod search;
mod survey;
mod top;
mod upgrade;

pub use audit::audit;
pub use changes::changes;
pub use logs::logs;
pub use overview::overview;
pub use search::search;
pub use top::top;
pub use upgrade::Upgrade;

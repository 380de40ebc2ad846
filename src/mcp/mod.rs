//! The MCP server: tools, resources, prompts and completions in both eras of the protocol, and the
//! extensions for apps, tasks and skills.

mod client;
mod completions;
mod confirmations;
mod guides;
mod options;
mod page;
mod prompts;
mod protocol;
mod resources;
mod server;
mod skills;
mod surface;
mod tenant;
mod tools;
mod uri;

pub use options::Options;
pub use protocol::{MESSAGE_LIMITS, status_code};
pub use resources::describe;
pub use server::Server;
pub use surface::{READING_TOOLS, Surface};
pub use tenant::Tenant;

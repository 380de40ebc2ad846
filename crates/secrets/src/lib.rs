//! Where secrets sit in Arcane's data, and how they are kept from view. Nothing here does I/O.
//!
//! There are two levels, both driven by `positions.toml`. A tool result is *masked*
//! ([`mask_reply`]): a value at a listed position goes unless its name and its shape are both
//! known to be harmless. A resource is *redacted* ([`redact_resource`]) by a smaller set of rules
//! that never look at a value.
//!
//! - `allow` says which names and shapes are harmless.
//! - `text` finds credentials in free text.
//! - `known` remembers what one call has masked.
//! - `json` walks replies and requests.
//! - `file` masks and edits Compose and `.env` text in place.

mod allow;
mod file;
mod json;
mod known;
mod placeholder;
mod positions;
mod secret;
mod text;

pub use file::{
    Compose, Declared, EditError, FileKind, ImageEdit, KeyChange, SyntaxError, Wanted, Written,
    configure, dotenv_value, expanded, interpolated, literal_value, move_image, refers_to, set_env,
    variable_names,
};
pub use json::{
    is_described_name, learn_reply, learn_request, mask_reply, mask_request, mask_urls,
    redact_resource, undescribed_members,
};
pub use known::Known;
pub use placeholder::find_placeholder;
pub use positions::is_reviewed;
pub use secret::Secret;
pub use text::Scrubber;

/// What stands for a hidden value in a tool result.
pub const MASK: &str = "[redacted: needs reveal]";

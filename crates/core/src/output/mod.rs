//! Makes results small and harmless to show: summary rows, the size budget, Markdown and terminal text.

mod budget;
mod formats;
mod render;
mod shape;
mod text;

pub(crate) use budget::fit;
pub(crate) use formats::{bytes, short_id};
pub use render::{aligned, markdown};
pub(crate) use shape::{HOST_COLUMN, Shape, drop_empty, row_paths, shape};
pub use text::shorten;
pub(crate) use text::{listed, strip_escapes, without_escapes};

//! What the other crates share: the error type, and helpers for JSON and text. Nothing here does I/O.

mod error;
pub mod json;
mod json_limits;
pub mod text;
mod untrusted;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, Fault, Result};
pub use json::{Json, Object};
pub use json_limits::JsonLimits;
pub use untrusted::{UNTRUSTED_KEY, Untrusted};

/// Our locks guard plain data that a panic cannot leave half-made.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

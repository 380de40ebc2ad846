//! What a client sees of resources, prompts, completions and the three tool surfaces.

#![cfg(test)]

mod catalog;
mod completion_cache;
mod completions;
mod guides;
mod mentions;
mod prompts;
mod redaction;
mod requests;
mod resource_errors;
mod resources;
#[path = "../support/mod.rs"]
mod support;
mod tokens;
mod tool_calls;
mod tool_lists;

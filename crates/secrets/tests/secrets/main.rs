//! The crate's behaviour, through its public interface.

#![cfg(test)]

mod beside_names;
mod commands;
mod configure;
mod edit;
mod files;
mod free_text;
mod fuzz;
mod marked;
mod replies;
mod resources;
mod scale;
mod schemas;
mod set_env;

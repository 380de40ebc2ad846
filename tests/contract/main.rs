//! Holds the server to the descriptions of Arcane 2.8.0 and 3.0.1.
//!
//! In every suite the simulation checks each request and each of its own replies against them. It models only a
//! part of Arcane, so `every_action` reaches the rest with replies that are made from the schemas. `versions` pins
//! the behaviour that differs between the two, `quirks` what Arcane gets wrong or ignores on any version, and
//! `report` what we can learn of a version that nobody here has seen.

#![cfg(test)]

mod every_action;
mod quirks;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod versions;

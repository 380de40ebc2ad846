//! The workflows of one Compose project.
//!
//! An edit is made in a `draft` of the project's files, by `edit`, `variables`, `configure`, `images` or
//! `password`. The `checkpoint` folder saves the files first, and deploys them afterwards.

mod configure;
mod create;
mod database;
mod diagnose;
mod draft;
mod edit;
mod images;
mod password;
pub mod preview;
mod unseen;
mod update;
mod variables;

pub use configure::Configure;
pub use create::{Create, lasting_id};
pub use database::{Login, follow_the_files};
pub use diagnose::{diagnose, runtime};
pub use edit::{Edit, Edited, Editor, Folder, Replace};
pub use images::with_tag;
pub use password::NewPassword;
pub use unseen::new_password;
pub use update::Update;
pub use variables::SetEnv;

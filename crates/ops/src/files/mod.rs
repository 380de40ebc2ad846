//! Files of projects, volumes and the build folder, with one action each whatever the version, and the
//! uploads and downloads of local files.

mod browse;
mod change;
mod download;
mod local;
mod project_file;
mod root;
mod store;
mod upload;

pub use browse::{list, read};
pub use change::{CreateFolder, DeleteFile, WriteFile};
pub use download::Download;
pub use project_file::{ProjectFile, compose_texts};
pub use store::Store;
pub use upload::Upload;

//! Files of projects, volumes and the build folder, with one action each whatever the version, and the
//! uploads and downloads of local files.

mod browse;
mod change;
mod destination;
mod download;
mod local;
mod project_file;
mod root;
mod sources;
mod stake;
mod store;
mod upload;

pub use browse::{list, read};
pub use change::{CreateFolder, DeleteFile, WriteFile};
pub use destination::{Destination, Partial, Saved};
pub use download::{Download, next_chunk};
pub use local::open_file as open_local;
pub use project_file::ProjectFile;
pub use root::{Root, file_path, relative};
pub use sources::Sources;
pub use stake::{ChangesFiles, Stake, loses_a_masked_value};
pub use store::Store;
pub use upload::Upload;

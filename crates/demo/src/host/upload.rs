//! A file that arrives in chunks.

use std::collections::BTreeMap;

use jiff::Timestamp;

#[derive(Clone)]
pub struct Upload {
    pub kind: String,
    pub filename: String,
    pub size: u64,
    pub chunk_size: u64,
    pub chunks: BTreeMap<u64, Vec<u8>>,
    pub created: Timestamp,
}

impl Upload {
    pub fn total_chunks(&self) -> u64 {
        self.size.div_ceil(self.chunk_size)
    }

    pub fn is_complete(&self) -> bool {
        self.chunks.len() as u64 == self.total_chunks()
    }
}

//! Chunked uploads, and loading an image from one.

use serde_json::json;

use super::{Answer, Call, Fault, data};
use crate::host::{Host, Release, Upload, digest};

const MEBIBYTE: u64 = 1 << 20;

pub fn create(host: &mut Host, call: &Call) -> Answer {
    let (size, chunk_size) = (
        call.field("size"),
        call.field::<Option<u64>>("chunkSize")
            .unwrap_or(10 * MEBIBYTE),
    );
    if size == 0 || !(MEBIBYTE..=50 * MEBIBYTE).contains(&chunk_size) {
        return Err(Fault::problem(
            400,
            "size must be positive and chunkSize between 1 and 50 MiB",
        ));
    }
    let (id, kind, filename) = (
        host.new_uuid(),
        call.path("kind").to_owned(),
        call.field("filename"),
    );
    let upload = Upload {
        kind,
        filename,
        size,
        chunk_size,
        chunks: Default::default(),
        created: host.now(),
    };
    let reply = session(&id, &upload);
    host.uploads.insert(id, upload);
    reply
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    session(call.path("uploadId"), find(host, call.path("uploadId"))?)
}

pub fn put_chunk(host: &mut Host, call: &Call) -> Answer {
    let upload = find(host, call.path("uploadId"))?;
    let index = call
        .path("index")
        .parse()
        .ok()
        .filter(|&index| index < upload.total_chunks());
    let index: u64 = index.ok_or(Fault::problem(400, "chunk index is out of range"))?;
    let expected = upload
        .chunk_size
        .min(upload.size - index * upload.chunk_size);
    if call.bytes.len() as u64 != expected {
        return Err(Fault::problem(
            400,
            format!(
                "chunk {index} must be {expected} bytes, got {}",
                call.bytes.len()
            ),
        ));
    }
    upload.chunks.insert(index, call.bytes.to_vec());
    session(call.path("uploadId"), upload)
}

pub fn delete(host: &mut Host, call: &Call) -> Answer {
    find(host, call.path("uploadId"))?;
    host.uploads.remove(call.path("uploadId"));
    data(json!({ "message": "Upload session deleted" }))
}

/// Any bytes will do. The image is tagged with the start of their SHA-256, which shows that they came whole.
pub fn load_image(host: &mut Host, call: &Call) -> Answer {
    let id: String = call.field("uploadId");
    let upload = find(host, &id)?;
    if !upload.is_complete() {
        return Err(Fault::problem(409, "upload session is incomplete"));
    }
    let bytes = std::mem::take(&mut upload.chunks)
        .into_values()
        .collect::<Vec<_>>()
        .concat();
    let tag = format!("uploaded:{}", &digest(bytes)[..12]);
    let release = Release {
        tag: tag.clone(),
        megabytes: upload.size / 1_000_000,
        ..Release::default()
    };
    host.uploads.remove(&id);
    host.add_image(release.clone());
    host.tag(&release.id(), &tag)?;
    data(json!({ "stream": format!("Loaded image: {tag}\n") }))
}

fn find<'a>(host: &'a mut Host, id: &str) -> Result<&'a mut Upload, Fault> {
    host.uploads
        .get_mut(id)
        .ok_or(Fault::problem(404, "upload session not found"))
}

fn session(id: &str, upload: &Upload) -> Answer {
    data(json!({
        "id": id, "kind": upload.kind, "filename": upload.filename, "size": upload.size, "chunkSize": upload.chunk_size,
        "totalChunks": upload.total_chunks(), "receivedChunks": upload.chunks.keys().collect::<Vec<_>>(),
        "complete": upload.is_complete(), "createdAt": upload.created.to_string(),
    }))
}

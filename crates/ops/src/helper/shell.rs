//! The script's commands, typed. Paths are those inside the helper.

use std::io::ErrorKind;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::Download;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::terminal::{Answer, Patience, Terminal};

/// The size of a header in a tar archive, to which each file is also padded.
const TAR_BLOCK: u64 = 512;

const CHUNK_BYTES: usize = 256 << 10;

pub struct Shell {
    terminal: Terminal,
    /// The deadlines of a command that takes a moment, and of one that goes through a whole tree.
    quick: Duration,
    slow: Duration,
}

/// What `lstat` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub struct Stat {
    pub mode: u32,
    pub bytes: u64,
    pub modified: i64,
    pub uid: u64,
    pub gid: u64,
    pub inode: u64,
}

impl Shell {
    pub fn new(terminal: Terminal, quick: Duration, slow: Duration) -> Self {
        Self {
            terminal,
            quick,
            slow,
        }
    }

    /// Nothing for each path that does not exist.
    pub async fn look_at_all(
        &self,
        paths: &[impl AsRef<[u8]> + Sync],
    ) -> Result<Vec<Option<Stat>>> {
        let mut stats = Vec::new();
        // The script takes time by the square of a command's arguments.
        for paths in paths.chunks(200) {
            let output = self.output("look", &as_bytes(paths)).await?;
            stats.extend(String::from_utf8_lossy(&output).lines().map(Stat::parse));
        }
        match stats.len() == paths.len() {
            true => Ok(stats),
            false => Err(Error::new(
                Fault::Unreadable,
                "The helper's answer cannot be read.",
            )),
        }
    }

    pub async fn look(&self, path: &str) -> Result<Option<Stat>> {
        Ok(self.look_at_all(&[path]).await?[0])
    }

    /// The paths of all that lies in a folder. A name need not be text.
    pub async fn children(&self, folder: &[u8]) -> Result<Vec<Vec<u8>>> {
        let names = self.output("names", &[folder]).await?;
        let names = names
            .split(|byte| *byte == b'/')
            .filter(|name| ![&b""[..], b".", b".."].contains(name));
        let paths: Vec<Vec<u8>> = names.map(|name| [folder, b"/", name].concat()).collect();
        // A pattern that matches nothing stands for itself.
        let mut real = Vec::new();
        for path in paths {
            if !path.ends_with(b"*") || self.look_at_all(&[&path]).await?[0].is_some() {
                real.push(path);
            }
        }
        Ok(real)
    }

    /// Hands `on_path` all that lies at most `depth` below a path.
    pub async fn find(
        &self,
        path: &str,
        depth: u8,
        on_path: impl FnMut(&[u8]) + Send,
    ) -> Result<()> {
        self.lines(
            "find",
            &[path.as_bytes(), depth.to_string().as_bytes()],
            on_path,
        )
        .await
    }

    /// The first 16 MiB of a file.
    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.output("show", &[path.as_bytes()]).await
    }

    /// All of a file of this size, however large that is.
    pub async fn stream(&self, path: &str, bytes: u64) -> Result<Download> {
        let answer = self
            .ask("stream", &[path.as_bytes()], &[], self.quick)
            .await?;
        let chunks = stream::try_unfold(Some((answer, bytes)), |state| async {
            let (Some((mut answer, left)), mut chunk) = (state, Vec::new()) else {
                return Ok(None);
            };
            // The last chunk waits for the end, because the line end after the file is not part of it.
            while chunk.len() < CHUNK_BYTES || chunk.len() as u64 >= left {
                match answer.next().await.map_err(|_| ErrorKind::BrokenPipe)? {
                    Some(line) if chunk.len() as u64 <= left => chunk.extend(line),
                    None if chunk.len() as u64 == left + 1 => {
                        return Ok(Some((chunk[..chunk.len() - 1].to_vec().into(), None)));
                    }
                    _ => return Err(ErrorKind::InvalidData.into()),
                }
            }
            let left = left - chunk.len() as u64;
            Ok(Some((chunk.into(), Some((answer, left)))))
        });
        Ok(chunks.boxed())
    }

    /// Replaces a file in one step.
    pub async fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let size = content.len().to_string();
        let mut echo = self
            .ask("write", &as_bytes(&[path, &size]), content, self.quick)
            .await?;
        while echo.next().await?.is_some() {}
        Ok(())
    }

    /// Gives a file new content, and leaves it its owner and its mode.
    pub async fn overwrite(&self, path: &str, content: &[u8]) -> Result<()> {
        const DRAFT: &str = "/tmp/draft";
        self.write(DRAFT, content).await?;
        self.copy(DRAFT, path).await
    }

    /// Copies a file of up to 16 MiB.
    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.output("copy", &as_bytes(&[from, to])).await.map(drop)
    }

    pub async fn make_folder(&self, path: &str) -> Result<()> {
        self.output("make", &[path.as_bytes()]).await.map(drop)
    }

    pub async fn rename(&self, from: &[u8], to: &str) -> Result<()> {
        self.work("move", &[from, to.as_bytes()]).await
    }

    /// Removes each path with all below it. A mount point is emptied.
    pub async fn remove(&self, paths: &[impl AsRef<[u8]> + Sync]) -> Result<()> {
        self.work("remove", &as_bytes(paths)).await
    }

    /// The bytes that are free, if this BusyBox can tell.
    pub async fn free_space(&self, path: &str) -> Option<u64> {
        let output =
            String::from_utf8(self.output("space", &[path.as_bytes()]).await.ok()?).ok()?;
        let (blocks, size) = output.trim().split_once(' ')?;
        blocks.parse::<u64>().ok()?.checked_mul(size.parse().ok()?)
    }

    /// How large an archive of these paths would be. It stops counting soon after `limit`.
    pub async fn measure(&self, paths: &[impl AsRef<[u8]> + Sync], limit: u64) -> Result<u64> {
        let mut total = 0;
        let mut sizes = self
            .ask("measure", &as_bytes(paths), &[], self.slow)
            .await?;
        while let Some(line) = sizes.next().await? {
            match String::from_utf8_lossy(&line).trim() {
                "?" => {
                    sizes
                        .reply(if total > limit { "enough" } else { "more" })
                        .await
                }
                size => {
                    total += size
                        .parse::<u64>()
                        .map_or(0, |size| TAR_BLOCK + size.next_multiple_of(TAR_BLOCK))
                }
            }
        }
        Ok(total)
    }

    /// `members` are paths from `base`.
    pub async fn pack(
        &self,
        archive: &str,
        base: &str,
        members: &[impl AsRef<[u8]> + Sync],
    ) -> Result<()> {
        self.work(
            "pack",
            &[as_bytes(&[archive, base]), as_bytes(members)].concat(),
        )
        .await
    }

    /// With no `members`, all of it.
    pub async fn unpack(&self, archive: &str, base: &str, members: &[String]) -> Result<()> {
        self.work(
            "unpack",
            &[as_bytes(&[archive, base]), as_bytes(members)].concat(),
        )
        .await
    }

    /// Reads through an archive, and hands `on_entry` each line of its long listing.
    pub async fn entries(&self, archive: &str, on_entry: impl FnMut(&[u8]) + Send) -> Result<()> {
        self.lines("entries", &[archive.as_bytes()], on_entry).await
    }

    /// Writes the content of an archive of one file into `file`, which stays the same file.
    pub async fn extract(&self, archive: &str, file: &str) -> Result<()> {
        self.work("extract", &as_bytes(&[archive, file])).await
    }

    /// Adds the content of all entries of a compressed archive to the end of `file`, and removes the archive.
    pub async fn inflate(&self, compressed: &str, file: &str) -> Result<()> {
        self.work("inflate", &as_bytes(&[compressed, file])).await
    }

    async fn ask(
        &self,
        verb: &'static str,
        args: &[&[u8]],
        input: &[u8],
        silence: Duration,
    ) -> Result<Answer> {
        self.terminal
            .ask(
                verb,
                args,
                input,
                Patience {
                    silence,
                    is_quiet: false,
                },
            )
            .await
    }

    async fn output(&self, verb: &'static str, args: &[&[u8]]) -> Result<Vec<u8>> {
        let (mut answer, mut output) = (self.ask(verb, args, &[], self.quick).await?, Vec::new());
        while let Some(line) = answer.next().await? {
            output.extend(line);
        }
        output.pop();
        Ok(output)
    }

    async fn lines(
        &self,
        verb: &'static str,
        args: &[&[u8]],
        mut on_line: impl FnMut(&[u8]) + Send,
    ) -> Result<()> {
        let mut answer = self.ask(verb, args, &[], self.slow).await?;
        while let Some(line) = answer.next().await? {
            on_line(&line[..line.len() - 1]);
        }
        Ok(())
    }

    async fn work(&self, verb: &'static str, args: &[&[u8]]) -> Result<()> {
        let mut echo = self
            .terminal
            .ask(
                verb,
                args,
                &[],
                Patience {
                    silence: self.slow,
                    is_quiet: true,
                },
            )
            .await?;
        while echo.next().await?.is_some() {}
        Ok(())
    }
}

impl Stat {
    pub fn is_file(self) -> bool {
        self.kind() == 0o10
    }

    pub fn is_folder(self) -> bool {
        self.kind() == 0o04
    }

    pub fn is_link(self) -> bool {
        self.kind() == 0o12
    }

    fn kind(self) -> u32 {
        self.mode >> 12
    }

    fn parse(line: &str) -> Option<Self> {
        let [mode, bytes, modified, uid, gid, inode] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            mode: u32::from_str_radix(mode, 16).ok()?,
            bytes: bytes.parse().ok()?,
            modified: modified.parse().ok()?,
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            inode: inode.parse().ok()?,
        })
    }
}

fn as_bytes(paths: &[impl AsRef<[u8]>]) -> Vec<&[u8]> {
    paths.iter().map(AsRef::as_ref).collect()
}

//! The conversation with a helper's script, through the only way in that every Arcane has: a terminal.
//!
//! A command is a tag, a verb and its arguments, on lines that end in ` +` while more follow and in ` ;` at
//! the end, so one that is cut off never runs. All but plain characters are typed in octal, and the script
//! never evaluates them. Its output stands between a line `<tag` and a line `>tag status errors`.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Frame, Socket};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout};
use tokio_util::bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;

/// A terminal drops what goes beyond 4,095 characters in a line.
const MAX_LINE: usize = 3_800;
/// A longer line of output is handed on in pieces.
const MAX_PIECE: usize = 64 << 10;
/// The script ends after 30 seconds of silence, and a proxy may cut a silent socket after 60.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// The keys Ctrl-V, Ctrl-D and Ctrl-Q.
const TAKE_LITERALLY: u8 = 0x16;
const HAND_OVER: u8 = 0x04;
const RESUME_OUTPUT: u8 = 0x11;

pub struct Terminal {
    socket: Arc<Mutex<Socket>>,
    _heartbeat: AbortOnDropHandle<()>,
}

/// What a command is like, as far as waiting for it goes.
#[derive(Clone, Copy)]
pub struct Patience {
    /// How long the helper may say nothing.
    pub silence: Duration,
    /// It reads and prints nothing, so a heartbeat and its echo can do no harm.
    pub is_quiet: bool,
}

/// The output of a command that is running.
pub struct Answer {
    socket: OwnedMutexGuard<Socket>,
    verb: &'static str,

    end: String,
    patience: Patience,
    unread: Bytes,
}

impl Terminal {
    /// Types `first_line`, which starts the script, and waits until that is ready.
    pub async fn open(mut socket: Socket, first_line: &str, silence: Duration) -> Result<Self> {
        socket.send(format!("{first_line}\n")).await;
        let socket = Arc::new(Mutex::new(socket));
        let patience = Patience {
            silence,
            is_quiet: false,
        };
        let mut answer = Answer::new(&socket, "start", "ready", patience).await;
        let mut said = String::new();
        while let Some(line) = answer
            .next()
            .await
            .map_err(|error| error.said(said.trim()))?
        {
            said += &String::from_utf8_lossy(&line);
        }
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(keep_alive(Arc::clone(&socket))));
        Ok(Self {
            socket,
            _heartbeat: heartbeat,
        })
    }

    /// Types a command, and then the `input` that it reads.
    pub async fn ask(
        &self,
        verb: &'static str,
        args: &[&[u8]],
        input: &[u8],
        patience: Patience,
    ) -> Result<Answer> {
        let tag = uuid::Uuid::new_v4().simple().to_string();
        let lines = typed(&tag, verb, args)?.into_iter().map(String::into_bytes);
        let mut answer = Answer::new(&self.socket, verb, &tag, patience).await;
        for keys in lines {
            answer.press(keys).await?;
        }
        // A Ctrl-S in the input could hold up the line that the answer begins with, and so the command itself.
        answer.skip_to(&format!("<{tag}\n")).await?;
        for piece in input.chunks(16 * MAX_LINE) {
            answer.press(as_keys(piece)).await?;
        }
        Ok(answer)
    }
}

impl Answer {
    async fn new(
        socket: &Arc<Mutex<Socket>>,
        verb: &'static str,
        tag: &str,
        patience: Patience,
    ) -> Self {
        let socket = Arc::clone(socket).lock_owned().await;
        Self {
            socket,
            verb,

            end: format!(">{tag} "),
            patience,
            unread: Bytes::new(),
        }
    }

    /// The next line with its line end, or nothing once the command has succeeded. The script ends the last line itself.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let line = self.line().await?;
        match line.strip_prefix(self.end.as_bytes()) {
            None => Ok(Some(line)),
            Some([b'0', ..]) => Ok(None),
            Some(status) => {
                let status = String::from_utf8_lossy(status);
                let errors = status.split_once(' ').unwrap_or_default().1;
                Err(Error::new(
                    Fault::Failed,
                    format!("The helper's `{}` failed.", self.verb),
                )
                .said(errors.trim()))
            }
        }
    }

    pub async fn reply(&mut self, word: &str) {
        self.socket.send(format!("{word}\n")).await;
    }

    async fn press(&mut self, keys: Vec<u8>) -> Result<()> {
        match timeout(self.patience.silence, self.socket.send_bytes(keys)).await {
            Ok(true) => Ok(()),
            _ => Err(lost()),
        }
    }

    /// Passes over the echo, and whatever an earlier command that nobody waited for has printed.
    async fn skip_to(&mut self, marker: &str) -> Result<()> {
        while self.line().await? != marker.as_bytes() {}
        Ok(())
    }

    async fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        // A terminal puts a carriage return before each line end, so a piece may not end in one.
        while !line.ends_with(b"\n") && (line.len() < MAX_PIECE || line.ends_with(b"\r")) {
            if self.unread.is_empty() {
                self.unread = self.frame().await?;
            }
            let length = self
                .unread
                .iter()
                .position(|byte| *byte == b'\n')
                .map_or(self.unread.len(), |end| end + 1);
            line.extend_from_slice(&self.unread.split_to(length));
        }
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        Ok(line)
    }

    async fn frame(&mut self) -> Result<Bytes> {
        let began = Instant::now();
        while began.elapsed() < self.patience.silence {
            match timeout(HEARTBEAT.min(self.patience.silence), self.socket.next()).await {
                Ok(Some(Frame::Binary(bytes))) => return Ok(bytes),
                Ok(Some(Frame::Text(notice))) => return Ok(format!("{notice}\n").into()),
                Ok(_) => break,
                Err(_) if self.patience.is_quiet => drop(self.socket.send("\n".to_owned()).await),
                Err(_) => {}
            }
        }
        Err(lost())
    }
}

/// The keys that make a terminal hand these very bytes to its reader. The helper has no `stty` to make it raw.
fn as_keys(bytes: &[u8]) -> Vec<u8> {
    let mut keys = Vec::with_capacity(bytes.len() * 5 / 4);
    for line in bytes.chunks(MAX_LINE) {
        for &byte in line {
            if byte.is_ascii_control() {
                keys.push(TAKE_LITERALLY);
            }
            keys.push(byte);
        }
        // A busy terminal obeys a Ctrl-S even if it is to be taken literally.
        keys.extend([HAND_OVER, RESUME_OUTPUT]);
    }
    keys
}

/// Between commands, empty lines tell the script that its caller is still there.
async fn keep_alive(socket: Arc<Mutex<Socket>>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        if let Ok(mut socket) = socket.try_lock() {
            socket.send("\n".to_owned()).await;
            // Reading is what answers Arcane's pings.
            while let Ok(Some(_)) = timeout(Duration::from_millis(5), socket.next()).await {}
        }
    }
}

fn typed(tag: &str, verb: &str, args: &[&[u8]]) -> Result<Vec<String>> {
    let (mut lines, mut line) = (Vec::new(), format!("{tag} {verb}"));
    for word in args.iter().map(|arg| escaped(arg)) {
        if word.is_empty() || word.len() > MAX_LINE {
            return Err(Error::refused(
                "A path is empty, or too long for the helper.",
            ));
        }
        if line.len() + word.len() > MAX_LINE {
            lines.push(std::mem::take(&mut line) + " +\n");
        }
        line = line + " " + &word;
    }
    lines.push(line + " ;\n");
    Ok(lines)
}

/// One word for `printf %b`, with no space, wildcard or control character in it.
fn escaped(bytes: &[u8]) -> String {
    let mut word = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"/._-,:\"{}=@".contains(&byte) {
            word.push(char::from(byte));
        } else {
            let _ = write!(word, "\\0{byte:03o}");
        }
    }
    word
}

fn lost() -> Error {
    Error::new(
        Fault::Unreachable,
        "The helper container stopped answering.",
    )
}

//! The conversation with a helper's script, through the only way in that Arcane has: a terminal.
//!
//! A command is a tag, a verb and its arguments, on lines that end in ` +` while more follow and in ` ;` at
//! the end, so one that is cut off never runs. All but plain characters are typed in octal, and the script
//! never evaluates them. Its answer stands between `<tag` and `>tag status`, each on a line of its own.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use arcane_common::{Error, Fault, Result};
use arcane_engine::{Frame, Socket};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// A terminal drops what goes beyond 4,095 characters in a line.
const MAX_LINE: usize = 3_800;
/// The script ends after 30 seconds of silence, and a proxy may cut a silent socket after 60.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_QUOTED_BYTES: usize = 1_000;

pub struct Terminal {
    socket: Arc<Mutex<Socket>>,
    _heartbeat: AbortOnDropHandle<()>,
}

/// What to do after a line of an answer.
pub enum Then {
    Read,
    Reply(&'static str),
}

/// What a command is like, as far as waiting for it goes.
#[derive(Clone, Copy)]
pub struct Patience {
    /// How long the helper may say nothing.
    pub silence: Duration,
    /// It prints nothing but errors, so the echo of a heartbeat can do no harm.
    pub is_quiet: bool,
}

impl Terminal {
    /// Types `first_line`, which starts the script, and waits until that is ready.
    pub async fn open(mut socket: Socket, first_line: &str, silence: Duration) -> Result<Self> {
        socket.send(format!("{first_line}\n")).await;
        let patience = Patience {
            silence,
            is_quiet: false,
        };
        let mut said = Vec::new();
        let ready = read_answer(&mut socket, None, "ready", patience, &mut |line| {
            keep_end(&mut said, line)
        })
        .await;
        ready.map_err(|error| error.said(String::from_utf8_lossy(&said).trim()))?;
        let socket = Arc::new(Mutex::new(socket));
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(keep_alive(Arc::clone(&socket))));
        Ok(Self {
            socket,
            _heartbeat: heartbeat,
        })
    }

    /// Runs a command, and hands each line of its answer, with its line end, to `on_line`.
    pub async fn run(
        &self,
        verb: &str,
        args: &[&[u8]],
        patience: Patience,
        mut on_line: impl FnMut(&[u8]) -> Then + Send,
    ) -> Result<()> {
        let tag = uuid::Uuid::new_v4().simple().to_string();
        let lines = typed(&tag, verb, args)?;
        let mut socket = self.socket.lock().await;
        for line in lines {
            if !timeout(patience.silence, socket.send(line))
                .await
                .unwrap_or(false)
            {
                return Err(lost());
            }
        }
        let mut said = Vec::new();
        let mut on_line = |line: &[u8]| {
            // The output of `show` is a file's content, which no error may quote.
            if verb != "show" {
                keep_end(&mut said, line);
            }
            on_line(line)
        };
        match read_answer(
            &mut socket,
            Some(format!("<{tag}\n")),
            &tag,
            patience,
            &mut on_line,
        )
        .await?
        {
            true => Ok(()),
            false => Err(Error::new(
                Fault::Failed,
                format!("The helper could not {verb} the files."),
            )
            .said(String::from_utf8_lossy(&said).trim())),
        }
    }
}

/// Bytes as several arguments that each fit a line.
pub fn in_pieces(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.chunks(MAX_LINE / 5)
}

/// Whether the command succeeded.
async fn read_answer(
    socket: &mut Socket,
    mut begin: Option<String>,
    tag: &str,
    patience: Patience,
    on_line: &mut (impl FnMut(&[u8]) -> Then + Send),
) -> Result<bool> {
    let (end, mut line, mut silent_for) = (format!(">{tag} "), Vec::new(), Duration::ZERO);
    loop {
        let bytes = match timeout(HEARTBEAT.min(patience.silence), socket.next()).await {
            Ok(Some(Frame::Binary(bytes))) => bytes,
            Ok(Some(Frame::Text(notice))) => format!("{notice}\n").into(),
            Ok(_) => return Err(lost()),
            Err(_) if silent_for + HEARTBEAT >= patience.silence => return Err(lost()),
            Err(_) => {
                silent_for += HEARTBEAT;
                if patience.is_quiet {
                    socket.send("\n".to_owned()).await;
                }
                continue;
            }
        };
        if !patience.is_quiet {
            silent_for = Duration::ZERO;
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if !line.ends_with(b"\n") {
                continue;
            }
            // A terminal puts a carriage return before each line end.
            if line.ends_with(b"\r\n") {
                line.remove(line.len() - 2);
            }
            if let Some(marker) = &begin {
                begin = (line != marker.as_bytes()).then(|| marker.clone());
            } else if let Some(status) = line.strip_prefix(end.as_bytes()) {
                return Ok(status == b"0\n");
            } else if let Then::Reply(reply) = on_line(&line) {
                socket.send(format!("{reply}\n")).await;
            }
            line.clear();
        }
    }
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

fn keep_end(said: &mut Vec<u8>, line: &[u8]) -> Then {
    if said.len() > MAX_QUOTED_BYTES {
        said.clear();
    }
    if line != b"\n" {
        said.extend_from_slice(line);
    }
    Then::Read
}

fn lost() -> Error {
    Error::new(
        Fault::Unreachable,
        "The helper container stopped answering.",
    )
}

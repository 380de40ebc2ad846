//! A plain JSON-RPC client for an MCP server on stdio. It shares no code with the server's own library.

use std::collections::HashMap;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::ToolResult;

/// Turns a hang into a failure.
const GIVE_UP_AFTER: Duration = Duration::from_secs(180);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// A handshake, with this protocol version.
    Legacy(&'static str),
    /// No handshake: each request names the protocol version.
    Modern,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Legacy("2025-11-25"), Self::Modern];
}

/// How to start a server and what kind of client to be.
pub struct Launch {
    command: Command,
    era: Era,
    answer: Option<Value>,
}

/// A running server and its one client. Dropping it kills the server.
pub struct Client {
    child: Child,
    era: Era,
    shared: Arc<Shared>,
    next_id: AtomicU64,
    stderr_reader: JoinHandle<()>,
    /// The result of `initialize`; null for a modern client.
    pub greeting: Value,
}

/// What the client shares with the tasks that read the server's output.
#[derive(Default)]
struct Shared {
    stdin: tokio::sync::Mutex<Option<ChildStdin>>,
    /// The user's answer to every question, if the client can ask.
    answer: Option<Value>,
    pending: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    notifications: Mutex<Vec<Value>>,
    questions: Mutex<Vec<String>>,
    stderr: Mutex<String>,
    /// While a test holds it, the server's output is not read.
    reading: Arc<tokio::sync::Mutex<()>>,
}

impl Launch {
    /// The server gets none of this process's `ARCANE_` variables.
    pub fn new(program: impl AsRef<std::ffi::OsStr>) -> Self {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ARCANE_")) {
            command.env_remove(name);
        }
        Self {
            command,
            era: Era::BOTH[0],
            answer: None,
        }
    }

    pub fn arg(mut self, argument: &str) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn era(self, era: Era) -> Self {
        Self { era, ..self }
    }

    /// Declares elicitation, and gives this result to every question.
    pub fn answering(self, answer: Value) -> Self {
        Self {
            answer: Some(answer),
            ..self
        }
    }

    /// Runs the program to its end, with no input.
    pub async fn output(mut self) -> std::process::Output {
        self.command
            .stdin(Stdio::null())
            .output()
            .await
            .expect("the program starts")
    }

    pub async fn start(mut self) -> Client {
        let piped = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = piped.kill_on_drop(true).spawn().expect("the server starts");
        let stdin = child.stdin.take().into();
        let shared = Arc::new(Shared {
            stdin,
            answer: self.answer,
            ..Shared::default()
        });
        tokio::spawn(Arc::clone(&shared).read_messages(child.stdout.take().unwrap()));
        let stderr_reader =
            tokio::spawn(Arc::clone(&shared).read_log(child.stderr.take().unwrap()));

        let mut client = Client {
            child,
            era: self.era,
            shared,
            next_id: AtomicU64::new(1),
            stderr_reader,
            greeting: Value::Null,
        };
        if let Era::Legacy(version) = self.era {
            let hello = json!({"protocolVersion": version, "capabilities": client.capabilities(), "clientInfo": {"name": "harness", "version": "0"}});
            client.greeting = client
                .request("initialize", hello)
                .await
                .expect("a handshake");
            client.notify("notifications/initialized", json!({})).await;
        }
        client
    }
}

impl Client {
    /// The result, or the JSON-RPC error.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Value> {
        let (_, response) = self.begin(method, params).await;
        let response = tokio::time::timeout(GIVE_UP_AFTER, response)
            .await
            .expect("an answer in time");
        let mut response =
            response.unwrap_or_else(|_| panic!("the server ended:\n{}", self.stderr()));
        if response["error"].is_null() {
            Ok(response["result"].take())
        } else {
            Err(response["error"].take())
        }
    }

    /// Sends a request, and gives its ID and the place where its response will arrive.
    pub async fn begin(&self, method: &str, mut params: Value) -> (u64, oneshot::Receiver<Value>) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities();
        }
        let (sender, response) = oneshot::channel();
        self.shared.pending.lock().unwrap().insert(id, sender);
        self.shared
            .send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
            .await;
        (id, response)
    }

    pub async fn notify(&self, method: &str, params: Value) {
        self.shared
            .send(json!({"jsonrpc": "2.0", "method": method, "params": params}))
            .await;
    }

    /// Leaves the server's output unread for as long as the guard lives.
    pub async fn stop_reading(&self) -> tokio::sync::OwnedMutexGuard<()> {
        Arc::clone(&self.shared.reading).lock_owned().await
    }

    /// Calls a tool, and repeats the call with the user's answer if a modern server asks.
    pub async fn tool(&self, name: &str, arguments: Value) -> ToolResult {
        let mut params = json!({"name": name, "arguments": arguments});
        loop {
            let result = self
                .request("tools/call", params.clone())
                .await
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            let Some((key, request)) = result["inputRequests"]
                .as_object()
                .and_then(|requests| requests.iter().next())
            else {
                return ToolResult(result);
            };
            params["inputResponses"] = json!({key: self.shared.ask(request)});
            params["requestState"] = result["requestState"].clone();
        }
    }

    /// Runs an action on the default surface.
    pub async fn act(&self, action: &str, params: Value) -> ToolResult {
        self.tool(
            "arcane_execute_action",
            json!({"action": action, "params": params}),
        )
        .await
    }

    /// The same with `confirm: true`.
    pub async fn confirm(&self, action: &str, params: Value) -> ToolResult {
        self.tool(
            "arcane_execute_action",
            json!({"action": action, "params": params, "confirm": true}),
        )
        .await
    }

    pub fn notifications(&self) -> Vec<Value> {
        self.shared.notifications.lock().unwrap().clone()
    }

    /// The questions that the user has been asked.
    pub fn questions(&self) -> Vec<String> {
        self.shared.questions.lock().unwrap().clone()
    }

    /// What the server has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.shared.stderr.lock().unwrap().clone()
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("a running server")
    }

    /// Ends the server at once, with SIGKILL on Unix.
    pub async fn kill(&mut self) {
        self.child.kill().await.expect("a server to kill");
    }

    /// Closes the server's input and waits for it to exit. Gives its status and all of its stderr.
    pub async fn finish(self) -> (ExitStatus, String) {
        self.shared.stdin.lock().await.take();
        self.exited().await
    }

    /// Waits for the server to exit by itself.
    pub async fn exited(mut self) -> (ExitStatus, String) {
        let status = tokio::time::timeout(GIVE_UP_AFTER, self.child.wait())
            .await
            .expect("an exit in time")
            .unwrap();
        (&mut self.stderr_reader).await.unwrap();
        (status, self.stderr())
    }

    /// Ends the server, and gives its audit records.
    pub async fn audit_log(self) -> Vec<Value> {
        let (_, stderr) = self.finish().await;
        let lines = stderr.lines().map(|line| {
            serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("not JSON: {line}"))
        });
        lines.filter(|line| line["msg"].is_string()).collect()
    }

    fn capabilities(&self) -> Value {
        if self.shared.answer.is_some() {
            json!({"elicitation": {"form": {}}})
        } else {
            json!({})
        }
    }
}

impl Shared {
    async fn send(&self, message: Value) {
        if let Some(stdin) = self.stdin.lock().await.as_mut() {
            // A server that has ended shows as a missing response.
            let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
        }
    }

    fn ask(&self, request: &Value) -> Value {
        self.questions
            .lock()
            .unwrap()
            .push(request["params"]["message"].as_str().unwrap().to_owned());
        self.answer
            .clone()
            .expect("no question for a client that cannot ask")
    }

    async fn read_messages(self: Arc<Self>, stdout: ChildStdout) {
        let mut lines = BufReader::new(stdout).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            drop(self.reading.lock().await);
            let Ok(message) = serde_json::from_str::<Value>(&line) else {
                // Each waiting request then fails as if the server had ended, so this is the only clue.
                eprintln!("the server wrote a line that is not JSON: {line}");
                break;
            };
            match (message["method"].is_string(), message.get("id")) {
                (true, Some(id)) => {
                    self.send(json!({"jsonrpc": "2.0", "id": id, "result": self.ask(&message)}))
                        .await
                }
                (true, None) => self.notifications.lock().unwrap().push(message),
                (false, id) => {
                    let waiting = id
                        .and_then(Value::as_u64)
                        .and_then(|id| self.pending.lock().unwrap().remove(&id));
                    // Nobody may be waiting for the response to a cancelled request.
                    let _ = waiting.map(|waiting| waiting.send(message));
                }
            }
        }
        self.pending.lock().unwrap().clear();
    }

    async fn read_log(self: Arc<Self>, stderr: ChildStderr) {
        let mut lines = BufReader::new(stderr).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            *self.stderr.lock().unwrap() += &format!("{line}\n");
        }
    }
}

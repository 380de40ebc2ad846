//! Starts the HTTP server, and calls it as a client of either era.

use std::sync::atomic::{AtomicU64, Ordering};

use arcane_demo::Demo;
use arcane_harness::{Era, Launch, Stub, ToolResult};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::answers::yes;
use crate::support::{self, eventually};

pub const LEGACY: Era = Era::BOTH[0];

pub struct Server {
    pub process: arcane_harness::Client,
    /// The endpoint, ending in `/mcp`.
    pub url: String,
}

#[derive(Clone)]
pub struct Caller {
    pub url: String,
    pub http: reqwest::Client,
    pub capabilities: Value,
    era: Era,
    headers: Vec<(&'static str, String)>,
}

/// A response that is one JSON-RPC message or a stream of them.
pub struct Messages {
    response: Response,
    unread: Vec<u8>,
}

/// A server in front of a simulation. Its environment holds the admin key, which it must never use.
pub async fn served(settings: &[(&str, &str)]) -> (Demo, Server) {
    let demo = support::demo().await;
    let server = Server::start(support::server(demo.url()), settings).await;
    (demo, server)
}

/// The same, with a stub between the two.
pub async fn stubbed(settings: &[(&str, &str)]) -> (Demo, Stub, Server) {
    let demo = support::demo().await;
    let stub = Stub::start(demo.url()).await;
    let server = Server::start(support::server(stub.url()), settings).await;
    (demo, stub, server)
}

impl Server {
    pub async fn start(launch: Launch, settings: &[(&str, &str)]) -> Self {
        let launch = launch
            .arg("--http")
            .env("ARCANE_MCP_HTTP_ADDR", "127.0.0.1:0");
        // As a modern client, the harness sends nothing on stdin and only collects the log.
        let process = support::with(launch, settings)
            .era(Era::Modern)
            .start()
            .await;
        let mut server = Self {
            process,
            url: String::new(),
        };
        server.url = server.logged("url").await["url"]
            .as_str()
            .unwrap()
            .to_owned();
        server
    }

    /// `host:port`
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// Waits for the first log line that has this member.
    pub async fn logged(&self, member: &str) -> Value {
        let find = || {
            let log = self.process.stderr();
            let mut lines = log
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).expect(line));
            lines.find(|line| line.get(member).is_some())
        };
        eventually(async || find().is_some()).await;
        find().unwrap()
    }

    /// A client that has no key and has sent nothing.
    pub fn stranger(&self, era: Era) -> Caller {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Caller {
            url: self.url.clone(),
            http,
            capabilities: json!({}),
            era,
            headers: Vec::new(),
        }
    }

    pub fn modern(&self, key: &str) -> Caller {
        self.stranger(Era::Modern).with("X-Arcane-API-Key", key)
    }

    pub async fn connect(&self, era: Era, key: &str) -> Caller {
        self.stranger(era)
            .with("X-Arcane-API-Key", key)
            .greet()
            .await
    }
}

impl Caller {
    /// The same client, with this header in place of any of that name.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.retain(|(known, _)| *known != name);
        caller.headers.push((name, value.to_owned()));
        caller
    }

    pub fn showing_forms(self) -> Self {
        Self {
            capabilities: json!({"elicitation": {"form": {}}}),
            ..self
        }
    }

    /// The same client, which also declares this extension.
    pub fn declaring(mut self, extension: &str, settings: Value) -> Self {
        self.capabilities["extensions"][format!("io.modelcontextprotocol/{extension}")] = settings;
        self
    }

    /// Makes the handshake, if the era has one.
    pub async fn greet(self) -> Self {
        if self.era == Era::Modern {
            return self;
        }
        let response = self
            .hello()
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        let caller = self.with(
            "Mcp-Session-Id",
            response.headers()["mcp-session-id"].to_str().unwrap(),
        );
        caller
            .tell(json!({"method": "notifications/initialized"}))
            .await;
        caller
    }

    pub fn hello(&self) -> RequestBuilder {
        let identity = json!({"name": "test", "version": "0"});
        self.post(
            "initialize",
            json!({"protocolVersion": self.version(), "capabilities": self.capabilities, "clientInfo": identity}),
        )
    }

    /// A request with this client's headers and no body.
    pub fn bare(&self, method: Method) -> RequestBuilder {
        let usual = [
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("MCP-Protocol-Version", self.version()),
        ];
        let own = self
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()));
        let usual = usual
            .into_iter()
            .filter(|(name, _)| self.headers.iter().all(|(own, _)| own != name));
        usual.chain(own).fold(
            self.http.request(method, &self.url),
            |request, (name, value)| request.header(name, value),
        )
    }

    /// A JSON-RPC request. Its ID is `params.id` if that is given.
    pub fn post(&self, method: &str, mut params: Value) -> RequestBuilder {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = params.as_object_mut().unwrap().remove("id");
        let id = id.unwrap_or_else(|| NEXT_ID.fetch_add(1, Ordering::Relaxed).into());
        let mut request = self.bare(Method::POST);
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = self.version().into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                self.capabilities.clone();
            request = request.header("Mcp-Method", method);
            let names = ["name", "uri", "taskId"].map(|member| params[member].as_str());
            if let Some(name) = names.into_iter().flatten().next() {
                request = request.header("Mcp-Name", name);
            }
        }
        request.body(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        )
    }

    /// Sends a notification or a response.
    pub async fn tell(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        assert_eq!(
            status(self.bare(Method::POST).body(message.to_string())).await,
            202
        );
    }

    /// The whole response message.
    pub async fn exchange(&self, method: &str, params: Value) -> Value {
        Messages::of(self.post(method, params))
            .await
            .next()
            .await
            .unwrap()
    }

    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut response = self.exchange(method, params).await;
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub async fn act(&self, action: &str, params: Value) -> ToolResult {
        ToolResult(self.request("tools/call", call(action, params)).await)
    }

    pub fn listing(&self) -> RequestBuilder {
        self.post("tools/list", json!({}))
    }

    pub async fn tools(&self) -> Vec<String> {
        support::column(
            &self.request("tools/list", json!({})).await["tools"],
            "name",
        )
    }

    fn version(&self) -> &'static str {
        match self.era {
            Era::Legacy(version) => version,
            Era::Modern => "2026-07-28",
        }
    }
}

impl Messages {
    pub async fn of(request: RequestBuilder) -> Self {
        Self {
            response: request.send().await.unwrap(),
            unread: Vec::new(),
        }
    }

    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if let Some(message) = line
                    .strip_prefix(b"data:")
                    .and_then(|data| serde_json::from_slice(data).ok())
                {
                    return Some(message);
                }
            }
            match self.response.chunk().await.unwrap() {
                Some(chunk) => self.unread.extend(chunk),
                None => return serde_json::from_slice(&std::mem::take(&mut self.unread)).ok(),
            }
        }
    }
}

/// The parameters of a `tools/call` that runs an action.
pub fn call(action: &str, params: Value) -> Value {
    json!({"name": "arcane_execute_action", "arguments": {"action": action, "params": params}})
}

/// A destructive call, which the user is asked about.
pub fn stop_web() -> Value {
    call("container.stop", json!({"containerId": "web"}))
}

/// A modern client's repeat of `call`, with a yes to the question that it was given.
pub fn answered(mut call: Value, question: &Value) -> Value {
    assert_eq!(question["resultType"], "input_required", "{question}");
    call["inputResponses"] = json!({"confirm": yes()});
    call["requestState"] = question["requestState"].clone();
    call
}

pub async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// Asserts the status, and a JSON-RPC error with that status × -100 and `phrase` in its message.
pub async fn assert_refused(request: RequestBuilder, status: u16, phrase: &str) {
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), status, "{phrase}");
    assert_eq!(response.headers()["content-type"], "application/json");
    let body: Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
    assert_eq!(
        (&body["jsonrpc"], &body["error"]["code"]),
        (&json!("2.0"), &json!(i32::from(status) * -100))
    );
    assert!(
        body["error"]["message"].as_str().unwrap().contains(phrase),
        "no {phrase:?} in {body}"
    );
}

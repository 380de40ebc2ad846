//! A scripted Arcane in place of the network, so that a workflow can be tested on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arcane_catalog::{Generation, Policy};
use arcane_client::{
    Body, Connection, Credential, Download, Frame, Request, Response, Socket, Transport,
};
use arcane_common::json::object;
use arcane_common::{Error, Fault, Json, Result, lock};
use futures_util::future::BoxFuture;
use futures_util::{SinkExt, sink, stream};
use serde_json::Value;

use crate::access::{Origin, Principal};
use crate::call::{Arcane, Call, CallOptions, Caller, Progress, Session, Unattended};
use crate::config::Config;
use crate::gate::Failure;
use crate::jobs::{Answer, Question};
use crate::workflow::Registry;

/// A request that has reached the scripted Arcane.
#[derive(Debug, Clone)]
pub struct Sent {
    pub action: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    /// A JSON body, or null.
    pub body: Value,
    pub writes: bool,
}

pub enum Scripted {
    /// A reply without its envelope. A list may be given bare.
    Value(Value),
    Fail(Error),
    /// The text frames of a socket, which then closes.
    Frames(Vec<Value>),
    /// Nothing comes, until the request's own timeout if it has one.
    Silence,
    /// A reply that takes this long.
    Slow(Duration, Value),
}

type Script = Box<dyn FnMut(&Sent) -> Scripted + Send>;

pub struct FakeArcane {
    arcane: Arc<Arcane>,
    transport: Arc<Fake>,
    /// Calls share it, so that one remembers what the preview of another has listed.
    session: Session,
}

/// A caller with a user behind it. It keeps all that it is told.
pub struct User<F> {
    decide: F,
    questions: Mutex<Vec<String>>,
    progress: Mutex<Vec<String>>,
}

struct Fake {
    script: Mutex<Script>,
    sent: Mutex<Vec<Sent>>,
}

/// The ID of the principal of a call that names none.
pub const TESTER: &str = "tester";
const TIMEOUT: Duration = Duration::from_secs(60);

impl FakeArcane {
    /// An Arcane 2.8 that answers as `script` says, behind the default settings.
    pub fn new(
        registry: Registry,
        policy: Policy,
        script: impl FnMut(&Sent) -> Scripted + Send + 'static,
    ) -> Self {
        let config = Config {
            connection: Connection::new(TIMEOUT),
            policy,
            default_environment: "0".to_owned(),
            action_timeout: Duration::from_secs(65 * 60),
            wait: Duration::from_secs(45),
            max_result_chars: 40_000,
            rate_limit: 0,
            files_dir: None,
            audit_log: false,
        };
        let transport = Arc::new(Fake {
            script: Mutex::new(Box::new(script)),
            sent: Mutex::default(),
        });
        let shared = Arc::clone(&transport);
        let arcane = Arcane::through(
            Box::new(move |_| Arc::clone(&shared) as Arc<dyn Transport>),
            config,
            registry,
        );
        Self {
            session: session(&arcane, TESTER),
            arcane,
            transport,
        }
    }

    pub fn arcane(&self) -> &Arcane {
        &self.arcane
    }

    /// Runs a call to its end. `confirm` goes among its parameters.
    pub async fn call(&self, action: &str, params: Value) -> Result<Value, Failure> {
        self.call_by(&Unattended, action, params).await
    }

    /// The same for a caller that answers questions or hears of progress.
    pub async fn call_by(
        &self,
        caller: &impl Caller,
        action: &str,
        params: Value,
    ) -> Result<Value, Failure> {
        run(&self.session, caller, None, action, params).await
    }

    /// Runs a call in a new session of the principal with this ID, which answers `running` after `wait`.
    pub async fn call_as(
        &self,
        id: &str,
        wait: Option<Duration>,
        action: &str,
        params: Value,
    ) -> Result<Value, Failure> {
        run(
            &session(&self.arcane, id),
            &Unattended,
            wait,
            action,
            params,
        )
        .await
    }

    /// Begins a call that is still running after `wait`, and gives the ID by which to follow it.
    pub async fn begin(&self, wait: Duration, action: &str, params: Value) -> String {
        let answer = run(&self.session, &Unattended, Some(wait), action, params).await;
        let running = answer.unwrap_or_else(|failure| failure.to_object().into());
        assert_eq!(running["status"], "running", "{running}");
        running.text("activityId").to_owned()
    }

    pub fn sent(&self) -> Vec<Sent> {
        lock(&self.transport.sent).clone()
    }

    /// The actions of the writes so far.
    pub fn writes(&self) -> Vec<String> {
        self.sent()
            .into_iter()
            .filter(|sent| sent.writes)
            .map(|sent| sent.action)
            .collect()
    }
}

impl<F: Fn() -> Answer> User<F> {
    /// `decide` runs while the question is open, so it can also change the world.
    pub fn who(decide: F) -> Self {
        Self {
            decide,
            questions: Mutex::default(),
            progress: Mutex::default(),
        }
    }

    pub fn questions(&self) -> Vec<String> {
        lock(&self.questions).clone()
    }

    pub fn reports(&self) -> Vec<String> {
        lock(&self.progress).clone()
    }
}

impl<F: Fn() -> Answer + Sync> Caller for User<F> {
    async fn ask(&self, question: &Question) -> Answer {
        lock(&self.questions).push(question.text.clone());
        (self.decide)()
    }

    async fn progress(&self, progress: Progress) {
        lock(&self.progress).push(progress.message);
    }
}

impl Fake {
    async fn answer(&self, request: &Request) -> Result<Scripted> {
        let body = match &request.body {
            Body::Json(body) => body.clone(),
            _ => Value::Null,
        };
        let sent = Sent {
            action: request.action.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            body,
            writes: request.writes,
        };
        let scripted = lock(&self.script)(&sent);
        lock(&self.sent).push(sent);
        // Other jobs get to run, as they would during a real request.
        tokio::task::yield_now().await;
        match scripted {
            Scripted::Fail(error) => Err(error),
            Scripted::Silence if request.slow => std::future::pending().await,
            Scripted::Silence => {
                let limit = request.patience.unwrap_or(TIMEOUT);
                tokio::time::sleep(limit).await;
                Err(arcane_client::failure::timed_out(request, limit))
            }
            Scripted::Slow(time, value) => {
                tokio::time::sleep(time).await;
                Ok(Scripted::Value(value))
            }
            answer => Ok(answer),
        }
    }
}

impl Transport for Fake {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Response>> {
        Box::pin(async {
            match self.answer(request).await? {
                Scripted::Value(items @ Value::Array(_)) => {
                    Ok(Response::Value(serde_json::json!({"items": items})))
                }
                Scripted::Value(value) => Ok(Response::Value(value)),
                _ => Err(unscripted()),
            }
        })
    }

    fn bytes<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async { Ok(Generation::V2.built_in().into()) })
    }

    fn download<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, Result<Download>> {
        Box::pin(async { Err(unscripted()) })
    }

    fn socket<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Socket>> {
        Box::pin(async {
            let Scripted::Frames(frames) = self.answer(request).await? else {
                return Err(unscripted());
            };
            let frames = frames
                .into_iter()
                .map(|frame| Frame::Text(frame.to_string()));
            Ok(Socket::new(
                stream::iter(frames),
                sink::drain().sink_map_err(drop),
            ))
        })
    }
}

fn session(arcane: &Arcane, id: &str) -> Session {
    arcane.session(Principal {
        id: id.to_owned(),
        ..Principal::local(Credential::None)
    })
}

async fn run(
    session: &Session,
    caller: &impl Caller,
    wait: Option<Duration>,
    action: &str,
    params: Value,
) -> Result<Value, Failure> {
    let call = Call {
        action: action.to_owned(),
        params: object(params),
        confirm: false,
        origin: Origin {
            message: "tool call",
            surface: "test",
            tool: String::new(),
        },
        options: CallOptions {
            wait,
            ..CallOptions::unhurried(session.config())
        },
    };
    let result = session.call(call, caller).await?;
    Ok(result.value.into())
}

fn unscripted() -> Error {
    Error::new(Fault::NotArcane, "The script has no answer of this kind.")
}

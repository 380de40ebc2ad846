//! A request as plain data, so that it can be previewed and tested without being sent.

use std::borrow::Cow;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::multipart::{Form, Part};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio_util::bytes::Bytes;

/// `:` and `@` stay as they are, because Arcane up to 2.8.1 does not decode path parameters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b':')
    .remove(b'@');

#[derive(Debug, Default)]
pub struct Request {
    /// The ID of the action that it serves, if any.
    pub action: String,
    pub method: String,
    /// Under `/api`, already escaped.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Body,
    /// In place of a body: the URL-encoded fields of the token exchange.
    pub form: Vec<(&'static str, SecretString)>,
    /// It changes state, so it is never sent twice and a lost answer leaves its outcome unknown.
    pub writes: bool,
    /// It carries no credential.
    pub public: bool,
    /// Only the action's deadline bounds it, and it does not count against the cap on requests.
    pub slow: bool,
    /// If any, all that is wanted of each item in the reply.
    pub item_paths: Vec<String>,
    /// The items of the reply that come after this many values are not wanted.
    pub enough_values: Option<usize>,
    /// A deadline shorter than the usual one.
    pub patience: Option<Duration>,
}

#[derive(Debug, Default)]
pub enum Body {
    #[default]
    None,
    Json(Value),
    /// Multipart: text fields, then files.
    Form(Vec<(String, Value)>, Vec<Attachment>),
    Bytes(Attachment),
}

/// File contents for a request.
#[derive(Debug, Clone)]
pub struct Attachment {
    /// The form field that carries it.
    pub field: String,
    pub name: String,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    Memory(Bytes),
    /// An open file and its size, streamed from its start.
    File(std::sync::Arc<std::fs::File>, u64),
}

impl Request {
    /// A read that needs no credential.
    pub fn public_get(path: &str) -> Self {
        Self {
            method: "GET".to_owned(),
            path: path.to_owned(),
            public: true,
            ..Self::default()
        }
    }

    /// The path from `/api` on, with the query.
    pub fn target(&self) -> String {
        let mut target = ["/api", &self.path].concat();
        for (position, (name, value)) in self.query.iter().enumerate() {
            target.extend([
                if position == 0 { "?" } else { "&" },
                &escape(name),
                "=",
                &escape(value),
            ]);
        }
        target
    }

    pub(crate) fn with_body(
        &self,
        builder: reqwest::RequestBuilder,
    ) -> std::io::Result<reqwest::RequestBuilder> {
        Ok(match &self.body {
            Body::None if self.form.is_empty() => builder,
            Body::None => {
                let field = |(name, value): &(&str, SecretString)| {
                    format!("{name}={}", escape(value.expose_secret()))
                };
                builder
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(Vec::from_iter(self.form.iter().map(field)).join("&"))
            }
            Body::Json(value) => builder
                .header("content-type", "application/json")
                .body(value.to_string()),
            Body::Bytes(file) => {
                let builder = builder.header("content-type", "application/octet-stream");
                builder
                    .header("content-length", file.content.size())
                    .body(file.content.body()?)
            }
            Body::Form(fields, files) => {
                let mut form = Form::new();
                for (name, value) in fields {
                    form = form.text(name.clone(), arcane_common::json::plain(value));
                }
                for file in files {
                    let part = Part::stream_with_length(file.content.body()?, file.content.size());
                    form = form.part(file.field.clone(), part.file_name(file.name.clone()));
                }
                builder.multipart(form)
            }
        })
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(_, size) => *size,
        }
    }

    fn body(&self) -> std::io::Result<reqwest::Body> {
        match self {
            Self::Memory(bytes) => Ok(bytes.clone().into()),
            Self::File(file, _) => {
                let mut file = file.try_clone()?;
                std::io::Seek::rewind(&mut file)?;
                Ok(tokio::fs::File::from_std(file).into())
            }
        }
    }
}

/// Makes any text one path segment or one query value.
pub fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

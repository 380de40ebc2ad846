//! The optional headers by which a caller narrows its access or picks its tools, for one request.

use arcane_common::json::parse_boolean;
use arcane_engine::Session;
use axum::http::{HeaderMap, StatusCode};

use super::refusal::Refusal;
use crate::mcp::{Surface, Tenant};

const READ_ONLY_HEADER: &str = "X-Arcane-Read-Only";
const SURFACE_HEADER: &str = "X-Arcane-Tool-Surface";

#[derive(Clone, Copy)]
pub struct Preferences {
    read_only: bool,
    surface: Surface,
}

impl Preferences {
    pub fn read(headers: &HeaderMap, default_surface: Surface) -> Result<Self, Refusal> {
        let read_only = choice(headers, READ_ONLY_HEADER, "true or false", parse_boolean)?;
        let surface = choice(
            headers,
            SURFACE_HEADER,
            "dynamic, meta or individual",
            surface_named,
        )?;
        Ok(Self {
            read_only: read_only.unwrap_or(false),
            surface: surface.unwrap_or(default_surface),
        })
    }

    pub fn apply_to(self, session: Session) -> Tenant {
        Tenant {
            session: if self.read_only {
                session.read_only()
            } else {
                session
            },
            surface: self.surface,
        }
    }
}

/// An optional header. Two that disagree are refused, so a caller cannot outvote a proxy that adds one.
fn choice<T: PartialEq>(
    headers: &HeaderMap,
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Refusal> {
    let mut values = headers
        .get_all(name)
        .iter()
        .map(|value| parse(value.to_str().ok()?.trim()));
    match values.next() {
        None => Ok(None),
        Some(first @ Some(_)) if values.all(|other| other == first) => Ok(first),
        Some(_) => Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("{name} takes one value: {expected}."),
        )),
    }
}

fn surface_named(text: &str) -> Option<Surface> {
    Surface::NAMED
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text))
        .map(|(_, surface)| *surface)
}

//! The dashboard's tools: one that opens the page, and two that only the page calls.
//!
//! Each is an ordinary call on other terms, so the policy, consent and the audit log hold as for any.

use std::time::Duration;

use arcane_catalog::{Effect, Policy, WAIT};
use arcane_common::json::object;
use arcane_common::text::shorten;
use arcane_common::{Error, Object, Result};
use arcane_engine::{Call, CallOptions, Origin, Session};
use jiff::Timestamp;
use rmcp::model::{MetaObject, Tool};
use serde_json::json;

use super::listing::{params, tool};
use super::nested_call;
use crate::mcp::page;
use crate::mcp::protocol::Context;
use crate::mcp::surface::is_offered;

const SHOW_TOOL: &str = "arcane_show_dashboard";
const READ_TOOL: &str = "arcane_dashboard_read";
const CHANGE_TOOL: &str = "arcane_dashboard_change";

const OVERVIEW: &str = "fleet.overview";
/// What the page has a button for.
const CHANGES: [&str; 3] = ["project.restart", "project.upgrade", "project.undo"];
/// How often the page hears of the progress of long work.
const PULSE: Duration = Duration::from_secs(1);
/// No model pays for what the page reads. Both forms together stay under the 1 MiB that some clients take.
const MAX_RESULT_CHARS: usize = 400_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageTool {
    Show,
    /// It runs a read, and of a write gives the plan.
    Read,
    Change,
}

pub fn list(policy: &Policy) -> Vec<Tool> {
    let text = json!({"type": "string"});
    let with_ui = |ui, tool: Tool| tool.with_meta(object(json!({"ui": ui})).into());
    let for_page = |name, description: &str, properties, effect| {
        let schema = json!({"type": "object", "properties": properties, "required": ["action"]});
        with_ui(
            json!({"visibility": ["app"]}),
            tool(name, description.to_owned(), schema, effect),
        )
    };
    let show = tool(
        SHOW_TOOL,
        "Show the user a dashboard of all hosts, problems and projects, or of one project. It also gives you fleet.overview.".to_owned(),
        json!({"type": "object", "properties": {"projectId": text, "environmentId": text}}),
        Effect::Read,
    );
    let mut tools = vec![
        with_ui(
            json!({"resourceUri": page::URI, "entrypoints": [{"type": "global"}]}),
            show.with_title("Arcane dashboard"),
        ),
        for_page(
            READ_TOOL,
            "For the dashboard: run a read, or get the plan of a change.",
            json!({"action": text, "params": params()}),
            Effect::Read,
        ),
    ];
    let changes = changes(policy);
    if !changes.is_empty() {
        tools.push(for_page(
            CHANGE_TOOL,
            "For the dashboard: make a change whose plan the user has seen.",
            json!({"action": {"type": "string", "enum": changes}, "params": params(), "confirm": {"type": "boolean"}}),
            Effect::Destructive,
        ));
    }
    tools
}

/// Without the overview there is no page.
pub fn is_offered_to(context: &Context, policy: &Policy) -> bool {
    page::can_be_shown(context) && is_offered(OVERVIEW, policy)
}

impl PageTool {
    pub fn named(name: &str, context: &Context) -> Option<Self> {
        let tool = match name {
            SHOW_TOOL => Self::Show,
            READ_TOOL => Self::Read,
            CHANGE_TOOL => Self::Change,
            _ => return None,
        };
        page::can_be_shown(context).then_some(tool)
    }

    pub fn call(self, arguments: Object, origin: &Origin, terms: CallOptions) -> Result<Call> {
        // The page has the arguments of the tool that opens it from its host.
        let arguments = match self {
            Self::Show => object(json!({"action": OVERVIEW, "params": {"detail": "full"}})),
            Self::Read | Self::Change => arguments,
        };
        let mut call = nested_call(arguments, None, origin, terms)?;
        match self {
            Self::Show => {}
            Self::Read => {
                call.options.max_chars = Some(MAX_RESULT_CHARS);
                if call.action == WAIT {
                    call.options.wait = Some(PULSE);
                }
            }
            Self::Change if CHANGES.contains(&&*call.action) => {
                call.options.wait_for_writes = Some(PULSE)
            }
            Self::Change => {
                return Err(Error::bad_call(format!(
                    "The dashboard cannot run {:?}.",
                    shorten(&call.action, 60)
                )));
            }
        }
        Ok(call)
    }

    /// The session that the tool runs in, if that is narrower than the caller's.
    pub fn narrow(self, session: &Session) -> Option<Session> {
        (self == Self::Read).then(|| session.planning())
    }

    /// What the page needs to know at its start, and the model does not.
    pub fn meta(self, policy: &Policy) -> Option<MetaObject> {
        (self == Self::Show).then(|| {
            let facts =
                json!({"time": Timestamp::now().as_millisecond(), "changes": changes(policy)});
            object(json!({"arcane-mcp/dashboard": facts})).into()
        })
    }
}

fn changes(policy: &Policy) -> Vec<&'static str> {
    let is_allowed = |id: &&str| !policy.read_only && is_offered(id, policy);
    CHANGES.into_iter().filter(is_allowed).collect()
}

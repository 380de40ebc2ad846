//! Activities and events. Both are listed newest first.

use serde_json::{Value, json};

use super::paging::{Page, Source};
use super::{Answer, Call, Fault, data};
use crate::host::{Activity, Host};
use crate::json::{text, without_nulls};
use crate::world::World;

pub fn list(host: &mut Host, call: &Call) -> Answer {
    Page::of(
        host.activities
            .iter()
            .rev()
            .map(|activity| summary(activity, call)),
        Source::Database,
        call,
    )
    .reply()
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    let activity = find(host, call)?;
    let messages = activity.messages.iter().enumerate().map(|(index, message)| {
        json!({
            "id": format!("{}-{index}", activity.id), "activityId": activity.id, "level": "info", "message": message,
            "createdAt": activity.started.to_string(),
        })
    });
    data(json!({ "activity": summary(activity, call), "messages": messages.collect::<Value>() }))
}

/// The reply still says `running`.
pub fn cancel(host: &mut Host, call: &Call) -> Answer {
    let activity = find(host, call)?;
    if activity.ended.is_some() {
        return Err(Fault::problem(409, "activity is not running"));
    }
    activity.cancellation.cancel();
    data(summary(activity, call))
}

pub fn events(world: &mut World, call: &Call) -> Answer {
    let hosts = world.hosts.iter().filter(|host| {
        call.path
            .get("environmentId")
            .is_none_or(|id| *id == host.id)
    });
    let mut events: Vec<Value> = hosts.flat_map(|host| host.events.clone()).collect();
    events.sort_by_cached_key(|event| text(&event["timestamp"]).parse::<jiff::Timestamp>().ok());
    Page::of(events.into_iter().rev(), Source::Database, call).reply()
}

fn find<'a>(host: &'a mut Host, call: &Call) -> Result<&'a mut Activity, Fault> {
    host.activity(call.path("activityId"))
        .ok_or(Fault::problem(404, "activity not found"))
}

fn summary(activity: &Activity, call: &Call) -> Value {
    let (started, ended) = (activity.started, activity.ended.as_ref());
    without_nulls(json!({
        "id": activity.id, "environmentId": call.path("id"), "type": activity.kind, "status": activity.status(),
        "resourceType": activity.resource_type, "resourceId": activity.resource, "resourceName": activity.resource,
        "progress": (activity.status() == "success").then_some(100), "latestMessage": activity.messages.last(),
        "error": ended.and_then(|(_, outcome)| outcome.as_ref().err()), "startedBy": { "username": crate::USERNAME },
        "startedAt": started.to_string(), "createdAt": started.to_string(), "endedAt": ended.map(|(at, _)| at.to_string()),
        "durationMs": ended.map(|(at, _)| at.duration_since(started).as_millis() as i64),
    }))
}

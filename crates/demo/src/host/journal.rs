//! Arcane's two records of what happened: activities, which follow a piece of work, and events.

use jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Host;

#[derive(Clone)]
pub struct Activity {
    pub id: String,
    pub kind: String,
    pub resource_type: String,
    pub resource: String,
    pub started: Timestamp,
    pub messages: Vec<String>,
    pub ended: Option<(Timestamp, Result<(), String>)>,
    pub cancellation: CancellationToken,
}

impl Activity {
    pub fn status(&self) -> &'static str {
        match &self.ended {
            None => "running",
            Some((_, Ok(()))) => "success",
            Some(_) if self.cancellation.is_cancelled() => "cancelled",
            Some(_) => "failed",
        }
    }
}

impl Host {
    pub fn activity(&mut self, id: &str) -> Option<&mut Activity> {
        self.activities
            .iter_mut()
            .find(|activity| activity.id == id)
    }

    pub fn begin_activity(
        &mut self,
        kind: &str,
        resource_type: &str,
        resource: &str,
        message: &str,
    ) -> Activity {
        let activity = Activity {
            id: self.new_uuid(),
            kind: kind.to_owned(),
            resource_type: resource_type.to_owned(),
            resource: resource.to_owned(),
            started: self.now(),
            messages: vec![message.to_owned()],
            ended: None,
            cancellation: CancellationToken::new(),
        };
        self.activities.push(activity.clone());
        activity
    }

    pub fn finish_activity(
        &mut self,
        activity_id: &str,
        messages: &[String],
        outcome: Result<(), String>,
    ) {
        let now = self.now();
        if let Some(activity) = self.activity(activity_id) {
            activity.messages.extend_from_slice(messages);
            activity.ended = Some((now, outcome));
        }
    }

    /// Adds an event of a type such as `container.start`.
    pub fn add_event(&mut self, event: &str, resource_id: &str, resource_name: &str) {
        let (resource_type, verb) = event.split_once('.').unwrap_or((event, ""));
        let (id, time) = (self.new_uuid(), self.now().to_string());
        self.events.push(json!({
            "id": id, "type": event, "severity": "success", "title": format!("{resource_type} {verb}: {resource_name}"),
            "resourceType": resource_type, "resourceId": resource_id, "resourceName": resource_name,
            "username": crate::USERNAME, "environmentId": self.id, "timestamp": time, "createdAt": time,
        }));
    }

    /// Adds the event and the activity of work that is already done, and returns the activity's ID.
    pub fn record(
        &mut self,
        event: &str,
        resource_id: &str,
        resource_name: &str,
        message: &str,
    ) -> String {
        self.add_event(event, resource_id, resource_name);
        let (resource_type, verb) = event.split_once('.').unwrap_or((event, ""));
        let kind = match (resource_type, verb) {
            ("project", "stop") => "project_down".to_owned(),
            ("project", "start") => "project_restart".to_owned(),
            ("project", "delete") => "project_destroy".to_owned(),
            ("system", "auto_update") => verb.to_owned(),
            ("container" | "system", _) if verb != "create" => event.replace('.', "_"),
            _ => "resource_action".to_owned(),
        };
        let id = self
            .begin_activity(&kind, resource_type, resource_id, message)
            .id;
        self.finish_activity(&id, &[], Ok(()));
        id
    }
}

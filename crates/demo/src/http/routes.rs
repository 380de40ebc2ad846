//! Finds the operation that a request means, by the OpenAPI document.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use super::schema;
use crate::api::{Call, Fault};
use crate::json::{items, text};

/// The modelled WebSockets, which no document lists, by their path under an environment.
const SOCKETS: [(&str, &str); 5] = [
    ("containers/{containerId}/logs", "ws-container-logs"),
    ("containers/{containerId}/stats", "ws-container-stats"),
    ("containers/{containerId}/terminal", "ws-container-terminal"),
    ("swarm/services/{serviceId}/logs", "ws-service-logs"),
    ("system/stats", "ws-system-stats"),
];

pub struct Routes {
    pub source: &'static str,
    document: Value,
    routes: Vec<Route>,
}

pub struct Route {
    method: String,
    template: String,
    pub id: String,
    /// Whether it is under `/environments/{id}` or its 3.0 twin.
    pub is_on_host: bool,
}

impl Routes {
    pub fn parse(source: &'static str) -> io::Result<Routes> {
        let document: Value = serde_json::from_str(source)?;
        let mut operations = Vec::new();
        for (template, methods) in document["paths"].as_object().into_iter().flatten() {
            for (method, operation) in methods.as_object().into_iter().flatten() {
                operations.push((
                    method.clone(),
                    template.clone(),
                    text(&operation["operationId"]),
                ));
            }
        }
        let (_, environment, _) = operations
            .iter()
            .find(|(_, _, id)| id == "getEnvironment")
            .ok_or_else(|| io::Error::other("the document has no getEnvironment"))?;
        let under_host = format!("{environment}/");
        let sockets = SOCKETS.map(|(path, id)| {
            (
                "get".to_owned(),
                format!("{under_host}ws/{path}"),
                id.to_owned(),
            )
        });
        let route = |(method, template, id): (String, String, String)| Route {
            is_on_host: template.starts_with(&under_host),
            method,
            template,
            id,
        };
        let mut routes: Vec<Route> = operations.into_iter().chain(sockets).map(route).collect();
        // `{` sorts after every letter, so a literal segment wins over a parameter.
        routes.sort_by(|a, b| a.template.cmp(&b.template));
        Ok(Routes {
            source,
            document,
            routes,
        })
    }

    /// The route and its path parameters, still percent-encoded.
    pub fn find(&self, method: &str, path: &str) -> Option<(&Route, HashMap<String, String>)> {
        let path = path.strip_prefix("/api")?;
        let mut routes = self
            .routes
            .iter()
            .filter(|route| route.method.eq_ignore_ascii_case(method));
        routes.find_map(|route| Some((route, route.capture(path)?)))
    }

    pub fn validate(&self, route: &Route, call: &Call) -> Result<(), Fault> {
        schema::validate(&self.document, self.description(route), call)
    }

    pub fn takes(&self, route: &Route, parameter: &str) -> bool {
        items(&self.description(route)["parameters"]).any(|known| known["name"] == parameter)
    }

    /// All that the document has against a request. It has nothing to say of a WebSocket.
    pub fn objections(&self, route: &Route, call: &Call) -> Vec<String> {
        let operation = self.description(route);
        let mut objections = match self.validate(route, call) {
            _ if operation.is_null() => return Vec::new(),
            Err(Fault::Invalid(errors)) => errors.iter().map(schema::wording).collect(),
            Err(Fault::Problem(_, detail)) => vec![detail],
            _ => Vec::new(),
        };
        objections.extend(schema::oversights(&self.document, operation, call));
        objections
    }

    fn description(&self, route: &Route) -> &Value {
        &self.document["paths"][&route.template][&route.method]
    }
}

impl Route {
    /// The id that the operation has in Arcane 2.8. In 3.0 several share one route, told apart by `?action=`.
    pub fn operation(&self, verb: &str) -> String {
        let id = match (self.id.as_str(), verb) {
            ("container-action", _) => return format!("{verb}-container"),
            ("project-action", _) | ("deploy-project", "redeploy") => {
                return format!("{verb}-project");
            }
            ("deploy-project", "pull") => "pull-project-images",
            ("check-images", "all") => "check-all-images",
            ("check-images", "batch") => "check-multiple-images",
            ("volume-backup-action", "restore") => "restore-volume-backup",
            ("volume-backup-action", "restorefiles") => "restore-volume-backup-files",
            ("swarm-service-action", "rollback") => "rollback-swarm-service",
            ("activity-action", "cancel") => "cancel-activity",
            (id, _) => id,
        };
        id.to_owned()
    }

    fn capture(&self, path: &str) -> Option<HashMap<String, String>> {
        let mut parameters = HashMap::new();
        let mut segments = path.split('/');
        for expected in self.template.split('/') {
            let segment = segments.next()?;
            match expected.strip_prefix('{') {
                Some(name) if !segment.is_empty() => {
                    parameters.insert(name.replace('}', ""), segment.to_owned());
                }
                _ if segment == expected => {}
                _ => return None,
            }
        }
        segments.next().is_none().then_some(parameters)
    }
}

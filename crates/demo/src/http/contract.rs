//! Holds both sides of each exchange to the description of the version that is played.

use serde_json::Value;

use super::routes::{Route, Routes};
use super::schema;
use crate::api::{Call, Reply};

/// Gives the body of the reply to an operation, by its ID in the document.
pub type StandIn = Box<dyn Fn(&str) -> Option<Value> + Send>;

#[derive(Default)]
pub struct Contract {
    /// Under `replies`, the schema of each operation's JSON reply. With none, nothing is checked.
    pub description: Option<&'static Value>,
    pub stand_in: Option<StandIn>,
    pub breaches: Vec<String>,
}

impl Contract {
    pub fn check_request(&mut self, routes: &Routes, route: &Route, call: &Call) {
        if self.description.is_some() {
            self.note(route, routes.objections(route, call));
        }
    }

    pub fn fit_reply(&mut self, route: &Route, reply: &mut Reply) {
        if let (Some(description), Reply::Json(body) | Reply::Accepted(body, _)) =
            (self.description, reply)
        {
            let schema = &description["replies"][&route.id];
            self.note(route, schema::fit(description, schema, body));
        }
    }

    fn note(&mut self, route: &Route, faults: Vec<String>) {
        let breaches = faults.iter().map(|fault| format!("{}: {fault}", route.id));
        self.breaches.extend(breaches);
    }
}

//! Ready answers: Arcane's, for a stub to give, and the user's.

use arcane_harness::Act;
use serde_json::{Value, json};

/// Arcane's reply with this data.
pub fn data(data: Value) -> Act {
    Act::json(200, &json!({"success": true, "data": data}))
}

/// Arcane's refusal.
pub fn problem(status: u16, detail: &str) -> Act {
    Act::json(status, &json!({"status": status, "detail": detail}))
}

/// The user's yes to a question.
pub fn yes() -> Value {
    json!({"action": "accept", "content": {"confirm": true}})
}

//! Takes Arcane's envelope off a reply, and finds the failures that it reports under HTTP 200.

use serde_json::{Value, json};

use crate::failure;
use arcane_common::Result;
use arcane_common::json::Object;

/// The reply as an object: a list under `items` beside its siblings, a scalar under `value`.
pub(crate) fn unwrap(body: Value) -> Result<Value> {
    if body["success"] == false || body["data"]["success"] == false {
        return Err(failure::reported(&failure::explanation(&body)));
    }
    let (data, mut siblings) = match body {
        Value::Object(mut envelope) => {
            envelope.shift_remove("$schema");
            let is_envelope =
                envelope.shift_remove("success").is_some() || envelope.contains_key("pagination");
            match is_envelope.then(|| envelope.shift_remove("data")).flatten() {
                Some(data) => (data, envelope),
                None => return Ok(envelope.into()),
            }
        }
        bare => (bare, Object::new()),
    };
    let mut result = match data {
        Value::Object(object) => object,
        // Go writes an empty list as null.
        Value::Null => Object::from_iter([("items".to_owned(), json!([]))]),
        Value::Array(_) => Object::from_iter([("items".to_owned(), data)]),
        scalar => Object::from_iter([("value".to_owned(), scalar)]),
    };
    siblings.retain(|name, _| !result.contains_key(name));
    result.append(&mut siblings);
    Ok(result.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_reply_becomes_an_object() {
        for (body, expected) in [
            (
                json!({"$schema": "x", "success": true, "data": {"id": 1}}),
                json!({"id": 1}),
            ),
            (
                json!({"success": true, "data": [1], "counts": {}}),
                json!({"items": [1], "counts": {}}),
            ),
            (
                json!({"success": true, "data": null, "pagination": {}}),
                json!({"items": [], "pagination": {}}),
            ),
            (
                json!({"success": true, "data": "text"}),
                json!({"value": "text"}),
            ),
            (
                json!({"success": true, "message": "done"}),
                json!({"message": "done"}),
            ),
            (
                json!({"jobs": [], "data": 1}),
                json!({"jobs": [], "data": 1}),
            ),
            (json!([{"key": "k"}]), json!({"items": [{"key": "k"}]})),
        ] {
            assert_eq!(unwrap(body).unwrap(), expected);
        }
    }

    #[test]
    fn a_failure_under_http_200_is_an_error_with_its_cause() {
        for body in [
            json!({"success": false, "data": {"message": "sync already in progress"}}),
            json!({"success": true, "data": {"success": false, "errors": ["sync already in progress"]}}),
        ] {
            assert!(
                unwrap(body)
                    .unwrap_err()
                    .quote()
                    .unscrubbed()
                    .ends_with("sync already in progress")
            );
        }
    }
}

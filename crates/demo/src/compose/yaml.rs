//! YAML as JSON values, with anchors and merge keys resolved.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

use crate::json::text;

/// Reads the first document. An empty text is null.
pub fn parse_yaml(text: &str) -> Result<Value, String> {
    Ok(parse_documents(text)?
        .into_iter()
        .next()
        .unwrap_or_default())
}

/// Tags are ignored, so `!reset` and `!override` replace only what is no mapping.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, String> {
    let (mut anchors, mut documents) = (HashMap::new(), Vec::new());
    // Each collection that is still open: its anchor, and its items (keys and values in turn, for a mapping).
    let mut open: Vec<(usize, Vec<Value>)> = Vec::new();
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (event, _) = event
            .map_err(|error| format!("yaml: line {}: {}", error.marker().line(), error.info()))?;
        let (anchor, value) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, items) = open.pop().unwrap_or_default();
                (
                    anchor,
                    if event == Event::MappingEnd {
                        mapping(items)?
                    } else {
                        Value::Array(items)
                    },
                )
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) => (anchor, plain(&text)),
            Event::Scalar(text, _, anchor, _) => (anchor, Value::from(text)),
            Event::Alias(anchor) => (0, anchors.get(&anchor).cloned().unwrap_or_default()),
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some((_, items)) => items.push(value),
            None => documents.push(value),
        }
    }
    Ok(documents)
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" => Value::Null,
        "true" | "false" => Value::from(text == "true"),
        _ => text
            .parse::<i64>()
            .map_or_else(|_| Value::from(text), Value::from),
    }
}

fn mapping(items: Vec<Value>) -> Result<Value, String> {
    let (mut own, mut merged) = (Map::new(), Vec::new());
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        match (text(&key), value) {
            (key, Value::Array(sources)) if key == "<<" => merged.extend(sources),
            (key, source) if key == "<<" => merged.push(source),
            (key, _) if own.contains_key(&key) => {
                return Err(format!("yaml: mapping key {key:?} already defined"));
            }
            (key, value) => drop(own.insert(key, value)),
        }
    }
    for (key, value) in merged.iter().filter_map(Value::as_object).flatten() {
        own.entry(key).or_insert_with(|| value.clone());
    }
    Ok(Value::Object(own))
}

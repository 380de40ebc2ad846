//! Keeps a result within its size budget, in both of its forms.

use serde_json::Value;

use super::render::markdown;
use arcane_common::json::{Json, Object};

/// Cuts `value` to at most `max_chars`, and says how to get the rest. `start` is where its list began.
pub(crate) fn fit(value: &mut Object, max_chars: usize, start: usize) {
    // Items far beyond the budget are not even measured. Enough stay for a cut, which writes the note.
    if let Some(items) = value.get_mut("items").and_then(Value::as_array_mut) {
        items.truncate(count_to_reach(items.iter().map(size_as_json), max_chars) + 1);
    }
    // Markdown indents and escapes, but never grows to several times the JSON.
    if size_as_json(value) <= max_chars / 4 {
        return;
    }
    let mut excess = size(value).saturating_sub(max_chars);
    while excess > 0 {
        let earlier = value.text("truncated").to_owned();
        let mut whole = Value::Object(std::mem::take(value));
        let mut path = Vec::new();
        let note =
            cut(&mut whole, excess, &mut path).map(|kept| note(&path.join("."), kept, start));
        *value = arcane_common::json::object(whole);
        let Some(note) = note else { return };
        value.shift_remove("hint");
        // How to get the rest of a list matters more than what was then cut from its siblings.
        let goes_on = |note: &str| note.contains("start=");
        let note = if goes_on(&earlier) && !goes_on(&note) {
            earlier
        } else {
            note
        };
        value.insert("truncated".to_owned(), note.into());
        excess = size(value).saturating_sub(max_chars);
    }
}

/// What is left of a part that was cut.
enum Kept {
    Items(usize),
    Lines(usize),
    Members,
    Statuses,
}

/// Takes about `excess` characters out of the largest part, and leaves that part's place in `path`.
fn cut(value: &mut Value, excess: usize, path: &mut Vec<String>) -> Option<Kept> {
    match value {
        Value::String(text) if !text.is_empty() => {
            let share = text.len() * excess / size_as_json(text).max(1);
            let end = (0..text.len().saturating_sub(share.max(1)))
                .rev()
                .find(|end| text.is_char_boundary(*end))
                .unwrap_or(0);
            let end = text[..end].rfind('\n').map_or(end, |line_end| line_end + 1);
            text.truncate(end);
            Some(Kept::Lines(text.matches('\n').count()))
        }
        // Of a composite call, what became of each part matters most, and then why one failed.
        Value::Array(parts) if *path == ["results"] && parts.iter().any(has_result) => {
            let rank = |part: &&mut Value| (part["status"] != "failed", size_as_json(part));
            let parts = parts.iter_mut().filter(|part| has_result(part));
            parts
                .max_by_key(rank)?
                .as_object_mut()?
                .shift_remove("result");
            Some(Kept::Statuses)
        }
        Value::Array(items) if items.len() > 1 => {
            // The newest lines of a log are the ones that matter.
            let keeps_end = path.last().is_some_and(|name| name == "lines");
            let mut sizes: Vec<usize> = items.iter().map(size_as_json).collect();
            if !keeps_end {
                sizes.reverse();
            }
            let dropped = count_to_reach(sizes, excess).min(items.len() - 1);
            if keeps_end {
                drop(items.drain(..dropped))
            } else {
                items.truncate(items.len() - dropped)
            }
            Some(Kept::Items(items.len()))
        }
        Value::Array(items) => {
            path.push("0".to_owned());
            cut(items.first_mut()?, excess, path)
        }
        Value::Object(object) => {
            let is_note = |name: &String| path.is_empty() && name == "truncated";
            let sizes = object
                .iter()
                .filter(|(name, _)| !is_note(name))
                .map(|(name, member)| (name, size_as_json(member) + name.len()));
            let (largest, its_size) = sizes
                .max_by_key(|(_, size)| *size)
                .map(|(name, size)| (name.clone(), size))?;
            let depth = path.len();
            // Where no member stands out, as in a map of thousands, members go like the items of a list.
            if its_size * 20 > excess {
                path.push(largest.clone());
                if let Some(kept) = cut(&mut object[&largest], excess, path) {
                    return Some(kept);
                }
                path.truncate(depth);
                object.shift_remove(&largest);
            } else {
                object.shift_remove("truncated");
                let sizes: Vec<usize> = object
                    .iter()
                    .rev()
                    .map(|(name, member)| size_as_json(member) + size_as_json(name) + 1)
                    .collect();
                let kept = object.len() - count_to_reach(sizes, excess);
                *object = std::mem::take(object).into_iter().take(kept).collect();
            }
            Some(Kept::Members)
        }
        _ => None,
    }
}

fn has_result(part: &Value) -> bool {
    part.get("result").is_some()
}

/// How many of `sizes`, from the first on, add up to `total`. All of them if they fall short.
fn count_to_reach(sizes: impl IntoIterator<Item = usize>, total: usize) -> usize {
    let sums_before = sizes
        .into_iter()
        .scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size + 1)));
    sums_before.take_while(|sum| *sum < total).count()
}

fn note(path: &str, kept: Kept, start: usize) -> String {
    let advice = match (path, kept) {
        ("items", Kept::Items(kept)) => {
            format!(
                "after {kept} items. For the rest pass start={} and limit={kept}, or narrow with `fields`",
                start + kept
            )
        }
        ("lines", Kept::Items(kept)) => {
            format!("to its last {kept} lines. Narrow with `grep` or `since`")
        }
        ("content", Kept::Lines(0)) => {
            "inside its first line. The domain's download_file gives all of it".to_owned()
        }
        ("content", Kept::Lines(kept)) => {
            format!("after {kept} lines. For the rest raise `startLine` by {kept}")
        }
        (_, Kept::Lines(kept)) => {
            format!("in `{path}`, after {kept} lines. Ask for that part alone with `fields`")
        }
        (_, Kept::Items(kept)) => {
            format!("in `{path}`, after {kept} items. Ask for less of each with `fields`")
        }
        (_, Kept::Statuses) => {
            "by leaving out the `result` of some calls. Each still has its `status`".to_owned()
        }
        (_, Kept::Members) => {
            "by leaving out members. Name the ones that you need in `fields`".to_owned()
        }
    };
    format!("The result was cut {advice}.")
}

fn size(value: &Object) -> usize {
    size_as_json(value).max(markdown(value).chars().count())
}

fn size_as_json(value: &impl serde::Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |text| text.chars().count())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use arcane_common::json::object;

    fn fitted(value: Value) -> Object {
        let mut value = object(value);
        fit(&mut value, 1_000, 40);
        assert!(size(&value) <= 1_000, "{value:?}");
        value
    }

    #[test]
    fn a_list_is_cut_between_items_and_says_where_to_go_on() {
        let items: Vec<Value> = (0..500)
            .map(|n| json!({"name": format!("container-{n}")}))
            .collect();
        let result = fitted(json!({"items": items, "counts": {"total": 500}}));
        let kept = result.list("items");
        assert!(kept.len() > 25 && kept == &items[..kept.len()]);
        assert!(
            result
                .text("truncated")
                .contains(&format!("start={} ", 40 + kept.len()))
        );
        assert_eq!(result["counts"]["total"], 500);
    }

    #[test]
    fn a_log_keeps_its_end_and_a_file_its_first_whole_lines() {
        let lines: Vec<String> = (0..500).map(|n| format!("línea \"{n}\"")).collect();
        assert_eq!(
            fitted(json!({"lines": lines})).texts("lines").last(),
            Some(&"línea \"499\"")
        );
        let file = fitted(json!({"content": lines.join("\n")}));
        assert!(
            file.text("content").starts_with("línea \"0\"\n")
                && file.text("content").ends_with("\"\n")
        );
    }

    #[test]
    fn one_huge_item_and_a_huge_map_fit_too() {
        assert_eq!(
            fitted(json!({"items": [{"id": 1, "text": "x".repeat(50_000)}]}))["items"][0]["id"],
            1
        );
        assert_eq!(
            fitted((0..20_000).map(|n| (format!("key{n}"), json!(n))).collect())["key0"],
            0
        );
    }
}

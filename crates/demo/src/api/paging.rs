//! Search, filters, sorting and paging, the same for every list.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{Answer, Call, Reply};
use crate::json::{text, with};

/// Query parameters that keep the rows whose field of that name has one of the given values.
const FILTERS: [&str; 5] = ["status", "type", "resourceType", "severity", "inUse"];
/// The fields that `search` looks into.
const SEARCHED: [&str; 11] = [
    "name",
    "names",
    "id",
    "image",
    "repoTags",
    "state",
    "status",
    "labels",
    "title",
    "resourceName",
    "apiUrl",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Cut in memory: any limit is honoured.
    Docker,
    /// At most 100 to a page, unless the limit is -1.
    Database,
}

pub struct Page {
    pub rows: Vec<Value>,
    pagination: Value,
}

impl Page {
    pub fn of(rows: impl IntoIterator<Item = Value>, source: Source, call: &Call) -> Page {
        let mut rows: Vec<Value> = rows.into_iter().collect();
        let grand_total = (source == Source::Docker).then_some(rows.len());
        rows.retain(|row| is_wanted(row, call));
        let (key, descending) = (call.query("sort"), call.query("order") == "desc");
        rows.sort_by(|a, b| {
            if descending {
                compare(b, a, key)
            } else {
                compare(a, b, key)
            }
        });

        let total = rows.len();
        let start = call.query("start").parse().unwrap_or(0);
        let (start, size) = match (call.query("limit").parse::<i64>().unwrap_or(20), source) {
            (-1, _) | (0, Source::Docker) => (0, total.max(1)),
            (..=0, _) => (start, 20),
            (101.., Source::Database) => (start, 100),
            (limit, _) => (start, limit as usize),
        };
        let pagination = json!({
            "totalPages": total.div_ceil(size).max(1), "totalItems": total,
            "currentPage": (start / size).saturating_add(1), "itemsPerPage": size,
        });
        let mut pagination = with(pagination, json!({ "grandTotalItems": grand_total }));
        if call.takes_include_total {
            pagination["hasNextPage"] = (start.saturating_add(size) < total).into();
            if !call.flag("includeTotal") {
                pagination = with(pagination, json!({ "totalItems": -1, "totalPages": -1 }));
            }
        }
        Page {
            rows: rows.into_iter().skip(start).take(size).collect(),
            pagination,
        }
    }

    pub fn reply(self) -> Answer {
        self.reply_with(Value::Null)
    }

    /// With more members beside `data`, such as `counts`.
    pub fn reply_with(self, siblings: Value) -> Answer {
        Ok(Reply::Json(with(
            json!({ "success": true, "data": self.rows, "pagination": self.pagination }),
            siblings,
        )))
    }
}

/// The `counts` of a list whose rows have `inUse`.
pub fn usage_counts(rows: &[Value]) -> Value {
    let in_use = rows.iter().filter(|row| row["inUse"] == true).count();
    json!({ "counts": { "inuse": in_use, "unused": rows.len() - in_use, "total": rows.len() } })
}

fn is_wanted(row: &Value, call: &Call) -> bool {
    let passes = |name: &&str| {
        let wanted = call.query(name);
        wanted.is_empty()
            || row
                .get(name)
                .is_none_or(|value| wanted.split(',').any(|one| one == text(value)))
    };
    let search = call.query("search").to_lowercase();
    FILTERS.iter().all(passes)
        && SEARCHED
            .iter()
            .any(|name| text(&row[name]).to_lowercase().contains(&search))
}

/// An unknown key leaves the order alone.
fn compare(a: &Value, b: &Value, key: &str) -> Ordering {
    // A container's `name` is under `names`, and a volume's `created` under `createdAt`.
    let rank = |row: &Value| {
        let value = ["", "s", "At"]
            .iter()
            .find_map(|suffix| row.get(format!("{key}{suffix}")))?;
        Some((value.as_i64(), text(value.get(0).unwrap_or(value))))
    };
    rank(a).cmp(&rank(b))
}

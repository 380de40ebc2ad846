//! `container.ports`. Arcane lists a published port once for IPv4 and once for IPv6, and gives an unpublished
//! one the address "invalid IP".

use std::collections::HashSet;

use arcane_common::{Json, Object, Result};
use arcane_engine::{Reader, Reply};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
pub struct Page {
    start: Option<i64>,
    limit: i64,
}

#[derive(Deserialize)]
struct Ports {
    items: Vec<Object>,
}

/// A pair can lie across two pages, so the whole list is read and paged here.
pub async fn ports(cx: Reader, page: Page) -> Result<Reply> {
    let whole = cx.own_request().without("start").with("limit", -1);
    let reply = cx.send(&whole).await?;
    let (mut ports, mut seen) = (reply.decode::<Ports>()?.items, HashSet::new());
    ports.retain_mut(|port| {
        if ["invalid IP", "0.0.0.0", "::"].contains(&port.text("hostIp")) {
            port.shift_remove("hostIp");
        }
        let members = [
            "containerId",
            "hostIp",
            "hostPort",
            "containerPort",
            "protocol",
        ];
        seen.insert(members.map(|name| port.at(name).to_string()))
    });
    let count = |number: i64| usize::try_from(number).ok().filter(|count| *count > 0);
    let start = page.start.and_then(count).unwrap_or(0);
    let limit = count(page.limit).unwrap_or(usize::MAX);
    let pagination = json!({"totalItems": ports.len()});
    let items = Vec::from_iter(ports.into_iter().skip(start).take(limit));
    Ok(reply.with("items", items).with("pagination", pagination))
}

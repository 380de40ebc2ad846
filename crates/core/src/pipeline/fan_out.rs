//! One read on many hosts. A host that fails or hangs is reported by name and does not sink the answer.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Step;
use super::requests::PAGE_SIZE;
use crate::catalog::{Effect, HOST};
use crate::json::{Json, Object, object};
use crate::{Error, Fault, Result};

/// How long one request to one of many hosts may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same for a host that Arcane lists as offline. It is still asked, because that status can lag.
const PATIENCE_IF_OFFLINE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) struct Host {
    pub id: String,
    pub name: String,
    pub is_enabled: bool,
    is_listed_online: bool,
}

/// Runs `work` on all the hosts that `selection` names: `all`, or a comma-separated list of names and IDs.
pub(crate) async fn each_host<T, F>(
    step: &Step,
    selection: &str,
    work: impl Fn(Step) -> F,
) -> Result<Vec<(Host, Result<T>)>>
where
    F: Future<Output = Result<T>>,
{
    let hosts = select(step, selection).await?;
    let visits = hosts.into_iter().map(|host| {
        let patience = Some(if host.is_listed_online {
            PATIENCE
        } else {
            PATIENCE_IF_OFFLINE
        });
        let visit = host.is_enabled.then(|| {
            work(
                Step {
                    host: host.id.clone(),
                    patience,
                    ..step.clone()
                }
                .with(HOST, &*host.id),
            )
        });
        async move {
            let result = match visit {
                Some(visit) => visit.await,
                None => Err(Error::new(
                    Fault::HostOffline,
                    "The host is disabled in Arcane.",
                )),
            };
            let result = result.map_err(|error| match error.fault() {
                Fault::Timeout if !host.is_listed_online => {
                    Error::new(Fault::HostOffline, "The host is offline.")
                }
                _ => step.with_known(|known| error.scrubbed(&known.scrubber())),
            });
            (host, result)
        }
    });
    Ok(join_all(visits).await)
}

/// Whether the step names several hosts. Only a read that needs no object may.
pub(super) fn is_asked_for(step: &Step) -> Result<bool> {
    let signature = step.action.signature();
    if !signature.is_on_host()
        || !(step.host.eq_ignore_ascii_case("all") || step.host.contains(','))
    {
        return Ok(false);
    }
    let names_an_object = signature
        .params
        .iter()
        .any(|param| param.is_identifier() && param.name != HOST);
    if step.action.effect() != Effect::Read || names_an_object {
        return Err(Error::bad_call(format!(
            "`{}` works on one host, so `{HOST}` cannot be `all` or a list.",
            step.action.id()
        ))
        .hint("Make one call for each host; `environment.list` names them."));
    }
    Ok(true)
}

/// The hosts' lists one after another, paged as a whole, with the host on each row.
pub(super) async fn run(step: &Step) -> Result<Value> {
    let is_paged = step.action.signature().get("start").is_some();
    let limit = step
        .args
        .get("limit")
        .and_then(Value::as_i64)
        .unwrap_or(PAGE_SIZE);
    let page = (is_paged && limit > 0)
        .then(|| (step.args.number("start").max(0) as usize, limit as usize));
    let mut each = step.clone();
    if is_paged {
        each.args.shift_remove("start");
        // Arcane silently cuts some lists at 100, but gives all for -1.
        let needed = page
            .map(|(start, limit)| start + limit)
            .filter(|needed| *needed <= 100);
        each = each.with("limit", needed.map_or(-1, |needed| needed as i64));
    }

    let (mut items, mut failed, mut total) = (Vec::new(), Vec::new(), 0);
    let results = each_host(&each, &step.host, async |step| step.perform().await).await?;
    let has_answer = results.iter().any(|(_, result)| result.is_ok());
    for (host, result) in results {
        match result {
            Ok(mut value) => {
                let counted = value.number("pagination.totalItems");
                let rows = match value.get_mut("items").and_then(Value::as_array_mut) {
                    Some(rows) => std::mem::take(rows),
                    None => vec![value],
                };
                total += counted.max(rows.len() as i64);
                items.extend(rows.into_iter().map(|row| on_host(&host, row)));
            }
            Err(error) => {
                failed.push(json!({"environment": host.name, "message": host_failure(&error)}))
            }
        }
    }
    if !has_answer {
        return Err(Error::new(Fault::HostOffline, "No host answered.")
            .details(json!({"failedEnvironments": failed})));
    }
    if let Some((start, limit)) = page {
        items = items.into_iter().skip(start).take(limit).collect();
    }
    Ok(json!({"items": items, "pagination": {"totalItems": total}, "failedEnvironments": failed}))
}

/// Why a host gave no answer, in a few words.
pub(crate) fn host_failure(error: &Error) -> String {
    match error.fault() {
        Fault::HostOffline if error.cause().contains("disabled") => "disabled".to_owned(),
        Fault::HostOffline => "offline".to_owned(),
        Fault::DaemonDown => "Docker daemon unreachable".to_owned(),
        Fault::SwarmOff => "swarm is off".to_owned(),
        _ => crate::output::shorten(&error.cause(), 200),
    }
}

async fn select(step: &Step, selection: &str) -> Result<Vec<Host>> {
    let listed = step.whole_list("environment.list", json!({})).await?;
    let hosts: Vec<Host> = listed
        .iter()
        .map(|item| Host {
            id: item.text("id").to_owned(),
            // Rows name their host, so a name that two share would not tell them apart.
            name: match listed
                .iter()
                .filter(|other| other["name"] == item["name"])
                .count()
            {
                1 => item.text("name").to_owned(),
                _ => item.text("id").to_owned(),
            },
            is_enabled: item["enabled"] != false,
            is_listed_online: !["offline", "error", "pending"].contains(&item.text("status")),
        })
        .collect();
    if selection.eq_ignore_ascii_case("all") {
        return Ok(hosts);
    }
    let pick = |wanted: &str| {
        hosts
            .iter()
            .find(|host| host.id == wanted || host.name.eq_ignore_ascii_case(wanted))
            .cloned()
            .ok_or_else(|| {
                let names: Vec<&str> = hosts.iter().map(|host| host.name.as_str()).collect();
                Error::new(Fault::NotFound, format!("There is no host {wanted:?}."))
                    .hint(format!("The hosts are: {}.", names.join(", ")))
            })
    };
    let picked: Vec<String> = selection
        .split(',')
        .map(|wanted| Ok(pick(wanted.trim())?.id))
        .collect::<Result<_>>()?;
    Ok(hosts
        .into_iter()
        .filter(|host| picked.contains(&host.id))
        .collect())
}

fn on_host(host: &Host, row: Value) -> Value {
    let mut labelled = Object::from_iter([(
        crate::output::HOST_COLUMN.to_owned(),
        host.name.as_str().into(),
    )]);
    let mut row = if row.is_object() {
        object(row)
    } else {
        object(json!({"value": row}))
    };
    row.shift_remove(crate::output::HOST_COLUMN);
    labelled.append(&mut row);
    labelled.into()
}

//! Networks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::paging::{Page, Source, usage_counts};
use super::{Answer, Call, data, done};
use crate::host::{Container, Host, Labels, Network, daemon_error};
use crate::json::with;

pub fn list(host: &mut Host, call: &Call) -> Answer {
    let row = |network| {
        let in_use = members(host, network).next().is_some();
        with(
            summary(network),
            json!({ "inUse": in_use, "isDefault": network.is_predefined() }),
        )
    };
    let rows: Vec<Value> = host.networks.iter().map(row).collect();
    let counts = usage_counts(&rows);
    Page::of(rows, Source::Docker, call).reply_with(counts)
}

pub fn get(host: &mut Host, call: &Call) -> Answer {
    let network = host.network(call.path("networkId"))?;
    let address = |member| {
        host.address(member)
            .map(|address| address + "/16")
            .unwrap_or_default()
    };
    let by_id = members(host, network).map(|member| {
        (
            &member.id,
            json!({ "Name": member.name, "IPv4Address": address(member) }),
        )
    });
    let listed = members(host, network).map(
        |member| json!({ "id": member.id, "name": member.name, "ipv4Address": address(member) }),
    );
    let details = json!({
        "internal": false, "attachable": false, "ingress": false, "enableIPv6": false, "ipam": { "driver": "default" },
        "containers": by_id.collect::<Value>(), "containersList": listed.collect::<Value>(),
    });
    data(with(summary(network), details))
}

pub fn create(host: &mut Host, call: &Call) -> Answer {
    let (name, options): (String, _) = (call.field("name"), &call.body["options"]);
    if host.networks.iter().any(|network| network.name == name) {
        return Err(daemon_error(format!("network with name {name} already exists")).into());
    }
    let labels = Labels::deserialize(&options["labels"]).unwrap_or_default();
    let id = host.create_network(
        &name,
        options["driver"].as_str().unwrap_or("bridge"),
        labels,
    );
    data(
        json!({ "id": id, "activityId": host.record("network.create", &id, &name, "Network created successfully") }),
    )
}

pub fn delete(host: &mut Host, call: &Call) -> Answer {
    let network = host.network(call.path("networkId"))?.clone();
    if host
        .prune_networks(|other| other.id == network.id)
        .is_empty()
    {
        let reason = if network.is_predefined() {
            "is a pre-defined network and cannot be removed"
        } else {
            "has active endpoints"
        };
        return Err(daemon_error(format!("network {} {reason}", network.name)).into());
    }
    done(
        host,
        "network.delete",
        &network.id,
        &network.name,
        "Network removed successfully",
    )
}

pub fn prune(host: &mut Host, _: &Call) -> Answer {
    let pruned = host.prune_networks(|_| true);
    let activity = host.record(
        "network.delete",
        "bulk_prune",
        "bulk_prune",
        "Networks pruned successfully",
    );
    data(json!({ "networksDeleted": pruned, "spaceReclaimed": 0, "activityId": activity }))
}

fn members<'a>(host: &'a Host, network: &'a Network) -> impl Iterator<Item = &'a Container> {
    host.containers
        .iter()
        .filter(|container| container.is_on(network))
}

fn summary(network: &Network) -> Value {
    json!({
        "id": network.id, "name": network.name, "driver": network.driver, "scope": "local",
        "created": network.created.to_string(), "options": {}, "labels": network.labels,
    })
}

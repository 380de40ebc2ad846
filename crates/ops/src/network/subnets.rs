//! `network.get`. Some versions lose the subnets, which the addresses of the network's containers still show.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use arcane_common::json::gather;
use arcane_common::{Json, Result};
use arcane_engine::{Reader, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::NoArgs;

#[derive(Deserialize)]
struct Network {
    #[serde(default)]
    ipam: Value,
    containers: Option<BTreeMap<String, Value>>,
}

pub async fn get(cx: Reader, _: NoArgs) -> Result<Reply> {
    let reply = cx.send(&cx.own_request()).await?;
    let Network {
        mut ipam,
        containers,
    } = reply.decode()?;
    let endpoints = containers.iter().flat_map(BTreeMap::values);
    let subnets: BTreeSet<String> = endpoints
        .flat_map(|endpoint| ["IPv4Address", "IPv6Address"].map(|name| endpoint.text(name)))
        .filter_map(subnet_of)
        .collect();
    if subnets.is_empty() || !ipam.is_object() || !gather(&ipam, "config.subnet").is_empty() {
        return Ok(reply);
    }
    ipam["config"] = subnets.iter().map(|it| json!({"subnet": it})).collect();
    Ok(reply.with("ipam", ipam))
}

/// `172.30.1.2/24` lies in `172.30.1.0/24`.
fn subnet_of(address: &str) -> Option<String> {
    let (address, length) = address.split_once('/')?;
    let length: u32 = length.parse().ok()?;
    let first: IpAddr = match address.parse().ok()? {
        IpAddr::V4(ip) => Ipv4Addr::from(ip.to_bits() & !u32::MAX.unbounded_shr(length)).into(),
        IpAddr::V6(ip) => Ipv6Addr::from(ip.to_bits() & !u128::MAX.unbounded_shr(length)).into(),
    };
    Some(format!("{first}/{length}"))
}

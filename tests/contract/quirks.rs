//! What Arcane, or a proxy or a form around it, gets wrong or ignores.

use std::io::Write;

use arcane_harness::Act;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::answers::data;
use crate::support::{column, connected, stubbed};

#[tokio::test]
async fn a_reply_that_a_proxy_has_compressed_is_read() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    let reply = json!({"success": true, "data": {"total": 7}});
    write!(packed, "{reply}").unwrap();
    let headers = ["Content-Type: application/json", "Content-Encoding: gzip"];
    stub.on(
        "/volumes/counts",
        Act::reply(200, &headers, packed.finish().unwrap()),
    );
    let counts = client.act("volume.counts", json!({})).await.value();
    assert_eq!(counts["total"], 7);
}

#[tokio::test]
async fn an_optional_number_or_choice_that_is_left_blank_counts_as_not_given() {
    let (_demo, client) = connected(&[]).await;
    let logs = json!({"containerId": "web", "tail": "", "context": "", "detail": "", "reveal": ""});
    client.act("container.logs", logs).await.value();
    let container = json!({"name": "blank", "image": "nginx:1.27", "memory": "", "hostConfig": {"nanoCpus": ""}});
    client.confirm("container.create", container).await.value();
    let scale = json!({"serviceId": "api", "replicas": ""});
    let refused = client.confirm("swarm_service.scale", scale).await;
    refused.fails_with(&["`replicas` is missing"]);
}

#[tokio::test]
async fn an_order_that_arcane_would_ignore_is_refused_with_the_choices() {
    let (_demo, client) = connected(&[]).await;
    let by_age = client.act("image.list", json!({"sort": "age"})).await;
    by_age.fails_with(&["`sort` must be one of repo|tag|size|created"]);
    let down = client.act("image.list", json!({"order": "down"})).await;
    down.fails_with(&["`order` must be one of asc|desc"]);
}

#[tokio::test]
async fn a_port_is_listed_once_and_with_no_address_that_is_none() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let port = |name: &str, ip: &str| json!({"containerId": name, "containerName": name, "hostIp": ip, "containerPort": 80});
    let ports = [
        ("web", "0.0.0.0"),
        ("web", "::"),
        ("db", "invalid IP"),
        ("admin", "127.0.0.1"),
    ];
    stub.on(
        "/ports",
        data(ports.iter().map(|(name, ip)| port(name, ip)).collect()),
    );
    let all = client.act("container.ports", json!({})).await.value();
    assert_eq!(column(&all["items"], "container"), ["web", "db", "admin"]);
    assert_eq!(column(&all["items"], "hostIp"), ["", "", "127.0.0.1"]);

    let second = json!({"start": 1, "limit": 1});
    let page = client.act("container.ports", second).await.value();
    assert_eq!(column(&page["items"], "container"), ["db"]);
    assert!(page["hint"].as_str().unwrap().contains("start=2"));
}

#[tokio::test]
async fn a_subnet_that_arcane_loses_is_taken_from_the_addresses_in_it() {
    let (_demo, stub, client) = stubbed(&[]).await;
    let endpoint = json!({"IPv4Address": "172.30.17.2/20", "IPv6Address": "fd00:1::2/64"});
    let network =
        json!({"name": "bridge", "ipam": {"config": [{}]}, "containers": {"a": endpoint}});
    stub.on("/networks/bridge", data(network));
    let network = client
        .act("network.get", json!({"networkId": "bridge"}))
        .await;
    let subnets = column(&network.value()["ipam"]["config"], "subnet");
    assert_eq!(subnets, ["172.30.16.0/20", "fd00:1::/64"]);
}

#[tokio::test]
async fn a_taken_name_is_refused_although_a_reference_only_stands_in_for_it() {
    let (_demo, client) = connected(&[]).await;
    let compose = "name: ${SET:+blog}\nservices: {}\n";
    let project =
        json!({"name": "other", "composeContent": compose, "envContent": "SET=harmless\n"});
    let refused = client.act("project.create", project).await;
    refused.fails_with(&["\"blog\" is in use"]);
}

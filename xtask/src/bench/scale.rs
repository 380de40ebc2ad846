//! What ten times the containers, and ten times the hosts, do to time and memory.

use anyhow::{Result, ensure};
use arcane_common::Json;
use serde_json::{Value, json};

use super::Bench;
use super::contender::{READ_TOOL, succeed};
use super::measure::{cpu_time, median, peak_resident, time};
use super::replay::{Fleet, Replay};
use crate::report::{Targets, table};

const CALLS: usize = 21;
/// The two sizes take turns, so that a slow spell of the machine falls on both.
const TURNS: usize = 7;
const GROWTH: usize = 10;
/// A question to the fleet takes a socket or a request for each container, so few calls make a steady figure.
const FLEET_CALLS: usize = 1;
/// Those of 64 containers and of 16 hosts, and as many again that the stub has not yet seen close.
const MOST_SOCKETS: f64 = 160.0;

struct Cost {
    milliseconds: f64,
    cpu_milliseconds: f64,
    peak_mebibytes: f64,
    sockets: f64,
}

pub async fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let containers = [500, 500 * GROWTH].map(|containers_per_host| Fleet {
        hosts: 1,
        containers_per_host,
    });
    let hosts = [5, 5 * GROWTH].map(|hosts| Fleet {
        hosts,
        ..Fleet::HOME_LAB
    });
    let large_hosts = hosts.map(|fleet| Fleet {
        containers_per_host: 100,
        ..fleet
    });
    let cases = [
        (
            "container.list",
            json!({"limit": -1}),
            "containers",
            containers,
        ),
        ("fleet.overview", json!({}), "containers", containers),
        (
            "container.list",
            json!({"environmentId": "all", "limit": -1}),
            "hosts",
            hosts,
        ),
        ("fleet.overview", json!({}), "hosts", large_hosts),
        ("fleet.logs", json!({}), "hosts", large_hosts),
        ("fleet.top", json!({}), "hosts", large_hosts),
        ("fleet.changes", json!({}), "hosts", large_hosts),
        ("fleet.search", json!({"text": "TZ"}), "hosts", large_hosts),
    ];
    let mut rows = Vec::new();
    for (action, params, grown, fleets) in cases {
        let call = json!({"action": action, "params": params});
        let mut turns = [Vec::new(), Vec::new()];
        for _ in 0..bench.samples(TURNS) {
            for (fleet, costs) in fleets.into_iter().zip(&mut turns) {
                costs.push(cost(bench, fleet, call.clone()).await?);
            }
        }
        let costs = turns.map(|costs| Cost::median_of(&costs));
        for (fleet, cost) in fleets.iter().zip(&costs) {
            rows.push([
                format!("`{action}`"),
                format!("{} × {}", fleet.hosts, fleet.containers_per_host),
                format!("{:.1}", cost.milliseconds),
                format!("{:.1}", cost.cpu_milliseconds),
                format!("{:.1}", cost.peak_mebibytes),
                format!("{:.0}", cost.sockets),
            ]);
        }
        targets.at_most(
            &format!("`{action}` on {GROWTH} × the {grown}, open sockets"),
            costs[1].sockets,
            MOST_SOCKETS,
            "",
        );
        let time = costs[1].milliseconds / costs[0].milliseconds;
        let memory = costs[1].peak_mebibytes / costs[0].peak_mebibytes;
        for (measure, growth) in [("time", time), ("memory", memory)] {
            targets.at_most(
                &format!("`{action}` on {GROWTH} × the {grown}, {measure}"),
                growth,
                GROWTH as f64,
                "×",
            );
        }
    }
    table(
        [
            "Action",
            "Hosts × containers",
            "ms",
            "CPU ms",
            "Peak MiB",
            "Sockets",
        ],
        rows,
    );
    Ok(())
}

impl Cost {
    fn median_of(costs: &[Self]) -> Self {
        let of = |measure: fn(&Self) -> f64| median(&costs.iter().map(measure).collect::<Vec<_>>());
        Self {
            milliseconds: of(|cost| cost.milliseconds),
            cpu_milliseconds: of(|cost| cost.cpu_milliseconds),
            peak_mebibytes: of(|cost| cost.peak_mebibytes),
            sockets: of(|cost| cost.sockets),
        }
    }
}

async fn cost(bench: &Bench, fleet: Fleet, call: Value) -> Result<Cost> {
    let arcane = Replay::start(fleet, &bench.document)?;
    let client = bench.ours.start(&arcane.url).await;
    let answer = succeed(&client, READ_TOOL, call.clone()).await?.value();
    // A host that fails does not fail the call, but would make it cheaper.
    let counted: i64 = answer
        .list("hosts")
        .iter()
        .map(|host| host.number("containers"))
        .sum();
    let seen = counted
        + ["pagination.totalItems", "logsSearched", "measured"]
            .map(|path| answer.number(path))
            .iter()
            .sum::<i64>();
    let is_of_the_fleet = call.text("action").starts_with("fleet.");
    ensure!(
        answer["notRead"].is_null(),
        "{call} did not read {}",
        answer["notRead"]
    );
    ensure!(
        seen as usize == fleet.hosts * fleet.containers_per_host || (is_of_the_fleet && seen == 0),
        "{call} saw only {seen} containers"
    );

    let (mut times, cpu_before) = (Vec::new(), cpu_time(client.pid())?);
    for _ in 0..bench.samples(if is_of_the_fleet { FLEET_CALLS } else { CALLS }) {
        times.push(time(succeed(&client, READ_TOOL, call.clone())).await?);
    }
    Ok(Cost {
        milliseconds: median(&times),
        cpu_milliseconds: (cpu_time(client.pid())? - cpu_before) / times.len() as f64,
        peak_mebibytes: peak_resident(client.pid())?,
        sockets: arcane.most_sockets() as f64,
    })
}

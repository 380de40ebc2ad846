//! One piece of reading on many hosts. A host that fails or hangs is named, and does not sink the answer.

use std::time::Duration;

use arcane_catalog::LIST_HOSTS;
use arcane_client::failure::host_disabled;
use arcane_common::{Error, Fault, Result};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::reader::Reader;
use super::view::List;

/// How long one request to one of many hosts may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same for a host that Arcane lists as offline. It is still asked, because that status can lag.
const PATIENCE_IF_OFFLINE: Duration = Duration::from_secs(2);
const MAX_HOSTS_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Deserialize)]
pub struct Host {
    pub id: String,
    #[serde(default)]
    pub name: String,
    enabled: Option<bool>,
    status: String,
}

impl Host {
    pub const LIST: List<Self> = List::new(LIST_HOSTS);

    fn is_listed_online(&self) -> bool {
        !["offline", "error", "pending"].contains(&self.status.as_str())
    }
}

impl Reader {
    /// Runs `work` on the hosts that `selection` names: `all`, or names and IDs with commas between.
    pub async fn each_host<T, F>(
        &self,
        selection: &str,
        work: impl Fn(Self) -> F,
    ) -> Result<Vec<(Host, Result<T>)>>
    where
        F: Future<Output = Result<T>>,
    {
        self.each_named_host(selection, |cx, _| work(cx)).await
    }

    /// The same for work that is also told the name of its host.
    pub async fn each_named_host<T, F>(
        &self,
        selection: &str,
        work: impl Fn(Self, &str) -> F,
    ) -> Result<Vec<(Host, Result<T>)>>
    where
        F: Future<Output = Result<T>>,
    {
        let work = &work;
        let visit = |(place, host): (usize, Host)| async move {
            let patience = if host.is_listed_online() {
                PATIENCE
            } else {
                PATIENCE_IF_OFFLINE
            };
            let result = match host.enabled {
                Some(false) => Err(host_disabled()),
                _ => {
                    let cx = Self {
                        patience: Some(patience),
                        ..self.on(&host.id)
                    };
                    work(cx, &host.name).await
                }
            };
            let result = result.map_err(|error| match error.fault() {
                Fault::Timeout if !host.is_listed_online() => {
                    Error::new(Fault::HostOffline, "The host is offline.")
                }
                _ => error,
            });
            (place, (host, result))
        };
        let hosts = self.select_hosts(selection).await?.into_iter().enumerate();
        let mut visited: Vec<_> = stream::iter(hosts)
            .map(visit)
            .buffer_unordered(MAX_HOSTS_AT_ONCE)
            .collect()
            .await;
        visited.sort_by_key(|(place, _)| *place);
        Ok(visited.into_iter().map(|(_, visited)| visited).collect())
    }

    async fn select_hosts(&self, selection: &str) -> Result<Vec<Host>> {
        let mut hosts = self.list(Host::LIST, json!({})).await?;
        // Rows name their host, so a name that two share would not tell them apart.
        let names: Vec<String> = hosts.iter().map(|host| host.name.clone()).collect();
        for host in &mut hosts {
            if names.iter().filter(|name| **name == host.name).count() > 1 {
                host.name.clone_from(&host.id);
            }
        }
        if selection.eq_ignore_ascii_case("all") {
            return Ok(hosts);
        }
        let pick = |wanted: &str| {
            let found = hosts
                .iter()
                .find(|host| host.id == wanted || host.name.eq_ignore_ascii_case(wanted));
            found.map(|host| host.id.clone()).ok_or_else(|| {
                let names: Vec<&str> = hosts.iter().map(|host| host.name.as_str()).collect();
                Error::new(Fault::NotFound, format!("There is no host {wanted:?}."))
                    .hint(format!("The hosts are: {}.", names.join(", ")))
            })
        };
        let picked: Vec<String> = selection
            .split(',')
            .map(str::trim)
            .map(pick)
            .collect::<Result<_>>()?;
        hosts.retain(|host| picked.contains(&host.id));
        Ok(hosts)
    }
}

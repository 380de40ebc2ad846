//! Everything that the simulated Arcane remembers.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use crate::Seen;
use crate::host::Host;
use crate::version::Version;

const REMEMBERED_REQUESTS: usize = 2000;

pub struct World {
    pub version: Version,
    /// The local host comes first.
    pub hosts: Vec<Host>,
    pub sessions: Sessions,
    pub deploy_time: Duration,
    pub seen: VecDeque<Seen>,
}

#[derive(Default)]
pub struct Sessions {
    pub access_tokens: HashSet<String>,
    pub refresh_tokens: HashSet<String>,
    pub federation: crate::api::Federation,
    pub issued: u64,
    pub recent_logins: Vec<Instant>,
}

impl World {
    pub fn new(hosts: Vec<Host>, version: Version) -> World {
        World {
            version,
            hosts,
            sessions: Sessions::default(),
            deploy_time: Duration::from_millis(50),
            seen: VecDeque::new(),
        }
    }

    pub fn host(&mut self, id: &str) -> Option<&mut Host> {
        self.hosts.iter_mut().find(|host| host.id == id)
    }

    pub fn remember(&mut self, request: Seen) {
        if self.seen.len() == REMEMBERED_REQUESTS {
            self.seen.pop_front();
        }
        self.seen.push_back(request);
    }
}

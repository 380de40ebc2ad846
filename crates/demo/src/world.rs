//! Everything that the simulated Arcane remembers.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use crate::Seen;
use crate::host::Host;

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
    pub issued: u64,
    pub recent_logins: Vec<Instant>,
}

#[derive(Clone, Copy, Default)]
pub struct Version(pub &'static str);

impl World {
    pub fn new(hosts: Vec<Host>, version: &'static str) -> World {
        World {
            version: Version(version),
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
        const KEPT: usize = 2000;
        if self.seen.len() == KEPT {
            self.seen.pop_front();
        }
        self.seen.push_back(request);
    }
}

impl Version {
    /// A version without numbers, such as `dev`, is before every release.
    pub fn is_before(self, release: [u32; 3]) -> bool {
        let numbers =
            self.0.trim_start_matches('v').split(['.', '-', '+']).map_while(|part| part.parse::<u32>().ok());
        numbers.lt(release)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let before = |version| Version(version).is_before([2, 8, 2]);
        assert_eq!(["v2.8.1", "v2.0.0-pre", "dev"].map(before), [true; 3]);
        assert_eq!(["v2.8.2", "v2.15.1", "3.0.0"].map(before), [false; 3]);
    }
}

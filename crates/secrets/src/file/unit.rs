//! Podman's quadlets: systemd units, whose `Environment=` and `Exec=` lines hold secrets.

use super::layout::{Layout, Reader, Reason};
use crate::Known;
use crate::allow::{self, Names};

#[rustfmt::skip]
const OPEN_KEYS: &[&str] = &[
    "AddCapability", "AddDevice", "After", "AutoUpdate", "Before", "ContainerName", "Description", "Driver",
    "DropCapability", "EnvironmentFile", "Gateway", "Group", "HealthInterval", "HostName", "Image", "Network",
    "NetworkName", "Pod", "PodName", "PublishPort", "Requires", "Restart", "Subnet", "TimeoutStartSec",
    "User", "UserNS", "Volume", "VolumeName", "WantedBy", "Wants", "WorkingDir", "Yaml",
];

pub(super) fn read(text: &str, known: &mut Known) -> Layout {
    let mut reader = Reader::new(text, known);
    let mut continues = false;
    for line in super::without_bom(text).lines().map(str::trim) {
        let is_continuation = std::mem::replace(&mut continues, line.ends_with('\\'));
        let (value, shape) = match line.split_once('=').filter(|_| !is_continuation) {
            _ if line.starts_with(['#', ';']) => {
                reader.comment(line);
                continues = is_continuation;
                continue;
            }
            None if !is_continuation && line.starts_with('[') => continue,
            None => (line, None),
            Some((key, value)) if OPEN_KEYS.contains(&key) => {
                reader.open(value);
                continue;
            }
            Some((key @ ("Environment" | "Label"), entry)) => {
                let names = if key == "Label" {
                    Names::Labels
                } else {
                    Names::Variables
                };
                let (name, value) = allow::split_assignment(entry.trim_matches('"'));
                // One line can set several.
                (value, names.shape(name).filter(|_| !value.contains('=')))
            }
            Some((_, value)) => (value, None),
        };
        if reader.guarded(value, Reason::Position(shape)) {
            reader.known.learn_value(value);
            reader.known.learn_command([value]);
        }
    }
    reader.layout
}

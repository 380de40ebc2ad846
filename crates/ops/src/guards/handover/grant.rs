//! What gives a container its host.

use std::collections::BTreeSet;
use std::fmt;

/// Each lets a container's root act on the kernel, on other processes or on any file.
#[rustfmt::skip]
const CAPABILITIES: &[&str] = &[
    "ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "SYS_BOOT", "DAC_READ_SEARCH", "BPF", "PERFMON",
    "MAC_ADMIN", "MAC_OVERRIDE",
];

/// These hold the host's secrets or controls, and so do the folders above them and most of what is in them.
#[rustfmt::skip]
const SENSITIVE: &[&str] = &[
    "/etc", "/proc", "/sys", "/dev", "/boot", "/run", "/var/run", "/var/lib/docker", "/var/lib/containers",
    "/var/lib/containerd", "/var/lib/kubelet", "/var/spool/cron", "/var/snap/docker",
];

/// Whoever can write here has the host run a program.
const PROGRAMS: &[&str] = &["/bin", "/sbin", "/lib", "/lib64", "/usr"];

/// What containers commonly get of the sensitive folders, and which gives nothing away.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "/etc/localtime", "/etc/timezone", "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/shm", "/dev/dri",
    "/dev/snd", "/dev/net/tun", "/dev/bus/usb", "/dev/serial", "/dev/dvb", "/dev/fuse", "/dev/kvm", "/dev/kfd",
    "/run/media", "/run/secrets", "/usr/share", "/usr/src",
];
const HARMLESS_DEVICES: &[&str] = &[
    "/dev/ttyUSB",
    "/dev/ttyACM",
    "/dev/ttyAMA",
    "/dev/video",
    "/dev/nvidia",
    "/dev/apex",
    "/dev/gpio",
    "/dev/i2c",
];
#[rustfmt::skip]
const HARMLESS_TO_READ: &[&str] = &[
    "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/os-release", "/etc/machine-id", "/etc/passwd", "/etc/group",
    "/etc/ssl/certs", "/run/udev",
];

const SOCKETS: &[&str] = &["docker.sock", "podman.sock", "containerd.sock"];
/// The last is where a Synology keeps all of Docker.
const KEY_FOLDERS: &[&str] = &[".ssh", ".aws", ".kube", ".docker", ".gnupg", "@docker"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Privileged,
    Capability(String),
    /// A path of the host, and whether it can be written.
    Path(String, bool),
    /// A path or a volume that gives nothing, unless the host turns out to keep its projects or Arcane's data there.
    Place(String),
    /// A setting, as it is written.
    Setting(String),
    /// Something that may give anything, and why it cannot be judged.
    Unseen(String),
}

/// Each grant with the service or the volume that has it.
pub type Grants = BTreeSet<(String, Grant)>;

impl Grant {
    pub fn of_capability(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_uppercase();
        let name = name.strip_prefix("CAP_").unwrap_or(&name);
        CAPABILITIES
            .contains(&name)
            .then(|| Self::Capability(name.to_owned()))
    }

    /// `path` is absolute, in a home folder, or relative to a project's folder.
    pub fn of_path(path: &str, is_writable: bool) -> Option<Self> {
        let path = normalised(path.trim());
        is_sensitive(&path, is_writable).then_some(Self::Path(path, is_writable))
    }

    /// The same, or else the place for a path that leads out of the project's folder.
    pub fn of_source(path: &str, is_writable: bool) -> Option<Self> {
        let place = Some(normalised(path.trim()))
            .filter(|path| path.starts_with('/') || path.starts_with("../"));
        Self::of_path(path, is_writable).or(place.map(Self::Place))
    }

    /// `source:target` or `source:target:ro`. A source that is no path names a volume.
    pub fn of_mount(mount: &str) -> Option<Self> {
        let (source, rest) = mount.trim().split_once(':')?;
        let options = rest.split_once(':').map_or("", |(_, options)| options);
        let is_read_only = options
            .split(',')
            .rfind(|option| ["ro", "rw"].contains(option))
            == Some("ro");
        Self::of_source(source, !is_read_only).filter(|_| source.starts_with(['/', '.', '~']))
    }

    /// The `device` of a local volume, which may be a folder or a disk of the host, and its options `o`.
    pub fn of_volume(device: &str, options: &str) -> Vec<Self> {
        let layers = options
            .split(',')
            .filter_map(|option| option.split_once("dir="))
            .flat_map(|(_, paths)| paths.split(':'));
        let is_share = device.starts_with("//") && !options.contains("bind");
        let paths = layers.chain([device].into_iter().filter(|_| !is_share));
        // The daemon's own folder is the root, so a relative path starts there.
        let absolute = paths
            .filter(|path| path.starts_with(['/', '.']) || options.contains("bind"))
            .map(
                |path| match path.starts_with("./") || path.starts_with('~') {
                    true => path.to_owned(),
                    false => format!("/{path}"),
                },
            );
        absolute
            .filter_map(|path| Self::of_source(&path, true))
            .collect()
    }
}

/// The grants that their holders did not have before.
pub fn newly(before: &Grants, after: Grants) -> Grants {
    let had = |(holder, grant): &(String, Grant)| {
        let wider = match grant {
            Grant::Path(path, _) => Grant::Path(path.clone(), true),
            other => other.clone(),
        };
        [grant.clone(), wider]
            .into_iter()
            .any(|grant| before.contains(&(holder.clone(), grant)))
    };
    after.into_iter().filter(|held| !had(held)).collect()
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Privileged => f.write_str("privileged mode"),
            Self::Capability(name) => write!(f, "the capability {name}"),
            Self::Path(path, _) if is_socket(path) => write!(f, "the Docker socket {path:?}"),
            Self::Path(path, true) => write!(f, "the host's {path:?}"),
            Self::Path(path, false) => write!(f, "the host's {path:?} to read"),
            Self::Place(place) => write!(
                f,
                "{place:?}, which holds Arcane's data or other projects' secrets"
            ),
            Self::Setting(setting) => write!(f, "{setting:?}"),
            Self::Unseen(why) => write!(f, "what cannot be checked ({why})"),
        }
    }
}

fn is_sensitive(path: &str, is_writable: bool) -> bool {
    let within = |path: &str, folder: &str| {
        path.strip_prefix(folder)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let is_in = |folders: &[&str]| folders.iter().any(|folder| within(path, folder));
    let segments: Vec<&str> = path.split('/').collect();
    // A home's dotfiles hold its keys, and what its shell runs.
    let in_home = match segments.as_slice() {
        ["", "home" | "Users"] | ["", "var", "home"] => Some(&[][..]),
        ["", "root", rest @ ..]
        | ["", "home" | "Users", _, rest @ ..]
        | ["", "var", "home", _, rest @ ..]
        | ["", "mnt", _, "Users", _, rest @ ..] => Some(rest),
        [home, rest @ ..] if home.starts_with('~') => Some(rest),
        _ => None,
    };
    let is_home = in_home.is_some_and(|rest| rest.first().is_none_or(|name| name.starts_with('.')));
    // One folder up are all projects. From further up, nobody can say where a path leads.
    let climbs = path == ".." || within(path, "../..");
    let is_elsewhere = path.starts_with(['/', '~']) || within(path, "..");
    let is_harmless = is_in(HARMLESS)
        || HARMLESS_DEVICES.iter().any(|start| path.starts_with(start))
        || (!is_writable && is_in(HARMLESS_TO_READ));
    let is_system = is_in(SENSITIVE)
        || SENSITIVE.iter().any(|folder| within(folder, path))
        || (is_writable && is_in(PROGRAMS));
    path == "/"
        || is_home
        || climbs
        || (is_elsewhere
            && (is_socket(path) || segments.iter().any(|name| KEY_FOLDERS.contains(name))))
        || (path.starts_with('/') && is_system && !is_harmless)
}

fn is_socket(path: &str) -> bool {
    SOCKETS.iter().any(|socket| path.ends_with(socket))
}

fn normalised(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut segments: Vec<&str> = Vec::new();
    for segment in path
        .split('/')
        .filter(|segment| !["", "."].contains(segment))
    {
        match (segment, segments.last()) {
            ("..", Some(home)) if home.starts_with('~') => return "~".to_owned(),
            ("..", Some(last)) if *last != ".." => drop(segments.pop()),
            ("..", None) if is_absolute => {}
            _ => segments.push(segment),
        }
    }
    format!(
        "{}{}",
        if is_absolute { "/" } else { "" },
        segments.join("/")
    )
}

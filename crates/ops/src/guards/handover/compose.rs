//! What Compose files give their containers. Nothing here does I/O.

use std::collections::BTreeSet;

use arcane_common::Json;
use arcane_secrets::{Declared, Secret, expanded, interpolated};
use serde_json::Value;

use super::grant::{Grant, Grants};

/// Stands for the value of a variable that is set outside the project.
const OUTSIDE: &str = "§outside§";

/// Arcane fills files in from its own environment too, which holds these.
const ARCANES_SECRETS: [&str; 5] = [
    "ENCRYPTION_KEY",
    "JWT_SECRET",
    "AGENT_TOKEN",
    "ADMIN_STATIC_API_KEY",
    "OIDC_CLIENT_SECRET",
];

const FALSE: [&str; 7] = ["", "false", "no", "n", "off", "null", "~"];

/// The files that define a project or a stack.
#[derive(Default, Clone)]
pub struct Definition {
    /// Each Compose file's text, after the folder in which its relative paths start.
    pub files: Vec<(String, Secret)>,
    pub dotenv: Secret,
}

/// One service or volume, as it is being judged.
struct Judged<'d> {
    folder: &'d str,
    /// The variables, and the same with [`OUTSIDE`] for each that the project does not set.
    dotenv: &'d str,
    probing: &'d str,
    grants: Vec<Grant>,
    /// The services and volumes whose grants it takes on.
    heir_of: Vec<String>,
}

impl Definition {
    /// The further files that these make Compose read, as they name them.
    pub fn loads(&self) -> BTreeSet<String> {
        let declared = self
            .files
            .iter()
            .filter_map(|(_, text)| Declared::read(text.expose()).ok());
        let named = declared
            .flat_map(|declared| declared.loads)
            .map(|load| load.path);
        let fill = |text: String| interpolated(&text, self.dotenv.expose());
        let picked = fill("$COMPOSE_FILE,$COMPOSE_ENV_FILES".to_owned());
        let paths = named
            .map(fill)
            .chain(picked.split([':', ',']).map(str::to_owned));
        paths.filter(|path| !path.is_empty()).collect()
    }

    /// `globals` is the `.env` text of the host's global variables.
    pub fn grants(&self, globals: &str) -> Grants {
        let own = self.dotenv.expose().trim_start_matches('\u{feff}');
        let texts = self.files.iter().map(|(_, text)| text.expose().as_str());
        let names: BTreeSet<&str> = texts.chain([own]).flat_map(variables).collect();
        let probes: String = names
            .iter()
            .map(|name| format!("{name}={OUTSIDE}\n"))
            .collect();
        let [dotenv, probing] =
            [globals, &probes].map(|outer| format!("{outer}\nHOME=~\nPWD=.\n{own}"));

        let (mut grants, mut heirs) = (Grants::new(), Vec::new());
        for (folder, text) in &self.files {
            let mut unseen = |why: &str| {
                grants.insert(("a Compose file".to_owned(), Grant::Unseen(why.to_owned())))
            };
            let is_encoding = |word: &str| {
                (word.starts_with("!!b") && !word.starts_with("!!bool"))
                    || word.starts_with("!<")
                    || word == "%TAG"
            };
            if text
                .expose()
                .split([' ', '\t', '\n', '\r', '[', '{', ','])
                .any(is_encoding)
            {
                unseen("it has encoded values");
            }
            let documents = expanded(text.expose()).unwrap_or_else(|_| {
                unseen("it does not parse");
                Secret::default()
            });
            for (section, name, value) in documents.expose().iter().flat_map(members) {
                let mut judged = Judged {
                    folder,
                    dotenv: &dotenv,
                    probing: &probing,
                    grants: Vec::new(),
                    heir_of: Vec::new(),
                };
                match section {
                    "service" => judged.service(value),
                    "volume" => judged.volume(name, value),
                    _ => {
                        judged.path(value.text("file"), false);
                        judged.takes_from_arcane(value.text("environment"));
                    }
                }
                let holder = holder(section, name);
                grants.extend(
                    judged
                        .grants
                        .into_iter()
                        .map(|grant| (holder.clone(), grant)),
                );
                heirs.extend(
                    judged
                        .heir_of
                        .into_iter()
                        .map(|other| (holder.clone(), other)),
                );
            }
        }
        // Each new grant is passed on to the heirs of its holder.
        let mut pending: Vec<_> = grants.iter().cloned().collect();
        while let Some((holder, grant)) = pending.pop() {
            let inherited = heirs
                .iter()
                .filter(|(_, other)| *other == holder)
                .map(|(heir, _)| (heir.clone(), grant.clone()));
            pending.extend(inherited.filter(|held| grants.insert(held.clone())));
        }
        grants
    }

    /// Whether a host's global variables could move one of its mounts.
    pub fn may_use_globals(&self) -> bool {
        let texts = self.files.iter().map(|(_, text)| text.expose().as_str());
        let names: BTreeSet<&str> = texts
            .chain([self.dotenv.expose().as_str()])
            .flat_map(variables)
            .collect();
        let all_at_the_root: String = names
            .iter()
            .map(|name| format!("{name}=/proc/0\n"))
            .collect();
        !names.is_empty() && self.grants(&all_at_the_root) != self.grants("")
    }
}

impl Judged<'_> {
    fn service(&mut self, service: &Value) {
        let hooks = ["post_start", "pre_stop", "pre_start"]
            .iter()
            .flat_map(|hooks| service.list(hooks));
        for holder in hooks.chain([service, service.at("build")]) {
            self.switch(holder, "privileged", |value| {
                is_on(value).then_some(Grant::Privileged)
            });
        }
        self.switch(service, "cap_add", Grant::of_capability);
        let shares_network = self.filled(service.text("network_mode")) == "host";
        let mut setting = |key: &str, gives: &dyn Fn(&str) -> bool| {
            self.switch(service, key, |value| {
                gives(value).then(|| Grant::Setting(format!("{key}: {value}")))
            });
        };
        setting("cap_add", &|name| {
            shares_network && name.to_ascii_uppercase().ends_with("NET_ADMIN")
        });
        setting("pid", &|mode| {
            mode == "host" || mode.starts_with("container:")
        });
        setting("userns_mode", &|mode| mode == "host");
        setting("cgroup", &|mode| mode == "host");
        setting("security_opt", &|option| {
            // A seccomp profile of one's own may allow anything.
            option.contains("unconfined")
                || (option.starts_with("seccomp") && !option.ends_with("builtin"))
                || (option.starts_with("label")
                    && (option.contains("disable") || option.contains("spc_t")))
        });
        setting("device_cgroup_rules", &|rule| {
            rule.starts_with(['a', 'b']) || rule.starts_with("c *") || rule.starts_with("c 1:")
        });
        setting("volumes_from", &|other| other.starts_with("container:"));
        setting("use_api_socket", &is_on);
        let build = service.at("build");
        self.switch(service.at("provider"), "type", |program| {
            Some(Grant::Setting(format!("provider: {program}")))
        });
        self.switch(build, "entitlements", |name| {
            Some(Grant::Setting(name.to_owned()))
        });

        for mount in service.list("volumes") {
            self.mount(mount);
        }
        for device in service.list("devices") {
            self.path(device.as_str().unwrap_or(device.text("source")), true);
        }
        let env_files = one_or_many(service.at("env_file"))
            .iter()
            .map(|file| file.as_str().unwrap_or(file.text("path")));
        let contexts = ["additional_contexts", "ssh"]
            .into_iter()
            .flat_map(|key| named_values(build.at(key)));
        let label_files = one_or_many(service.at("label_file"))
            .iter()
            .filter_map(Value::as_str);
        let read = env_files.chain(label_files).chain(contexts);
        for path in read.chain([build.text(""), build.text("context")]) {
            // A build may well take the folder above the project's.
            if !self.filled(path).starts_with('.') {
                self.path(path, false);
            }
        }
        let others = [
            service.text("extends"),
            service.at("extends").text("service"),
        ]
        .into_iter()
        .chain(service.texts("volumes_from"));
        for other in others.chain(service.text("pid").strip_prefix("service:")) {
            let other = self.filled(other);
            self.heir_of.push(holder(
                "service",
                other
                    .trim_start_matches("service:")
                    .split(':')
                    .next()
                    .unwrap_or_default(),
            ));
        }
        let (written, variables) = (service.to_string(), service.at("environment"));
        for name in ARCANES_SECRETS
            .into_iter()
            .filter(|name| written.contains(name))
        {
            let is_passed_on = service.texts("environment").contains(&name)
                || variables
                    .get(name)
                    .is_some_and(|value| !is_on(value.text("")));
            let is_used = is_passed_on || self::variables(&written).any(|used| used == name);
            if is_used {
                self.takes_from_arcane(name);
            }
        }
    }

    /// A variable that the project does not set comes from Arcane's own environment.
    fn takes_from_arcane(&mut self, name: &str) {
        let is_unset = || interpolated(&format!("${{{name}-{OUTSIDE}}}"), self.probing) == OUTSIDE;
        if ARCANES_SECRETS.contains(&name) && is_unset() {
            let setting = format!("Arcane's own {name}, as .env sets none");
            self.grants.push(Grant::Setting(setting));
        }
    }

    fn volume(&mut self, key: &str, volume: &Value) {
        // Without one of these, its name begins with the project's.
        let external = volume.at("external");
        let names = [
            volume.text("name"),
            external.text("name"),
            if is_on(external.text("")) { key } else { "" },
        ];
        let name = names.into_iter().find(|name| !name.is_empty());
        self.grants
            .extend(name.map(|name| Grant::Place(self.filled(name))));
        let driver = volume.at("driver_opts");
        let [device, options] = ["device", "o"].map(|key| self.filled(driver.text(key)));
        self.grants.extend(Grant::of_volume(&device, &options));
        self.steered(driver.text("device"));
    }

    fn mount(&mut self, mount: &Value) {
        let written = mount.as_str().unwrap_or(mount.text("source"));
        let filled = self.filled(written);
        let is_bind = self.filled(mount.text("type")) != "volume" && mount.is_object();
        match is_bind {
            true => self.path(written, !is_on(&self.filled(mount.text("read_only")))),
            false => {
                let from_folder = if filled.starts_with('.') {
                    format!("./{}/", self.folder)
                } else {
                    String::new()
                };
                self.grants
                    .extend(Grant::of_mount(&format!("{from_folder}{filled}")));
                self.steered(written);
            }
        }
        self.heir_of.push(holder(
            "volume",
            filled.split(':').next().unwrap_or_default(),
        ));
    }

    fn path(&mut self, written: &str, is_writable: bool) {
        let filled = self.filled(written);
        let path = filled.split(':').next().unwrap_or_default();
        let path = if path.starts_with(['/', '~']) {
            path.to_owned()
        } else {
            format!("./{}/{path}", self.folder)
        };
        self.grants.extend(Grant::of_source(&path, is_writable));
        self.steered(written);
    }

    /// A global variable is judged as a path when it is set. That holds only if it is not a mere piece of one.
    fn steered(&mut self, written: &str) {
        let probed = interpolated(written, self.probing);
        let source = probed.split(':').next().unwrap_or_default();
        let Some((before, after)) = source.split_once(OUTSIDE) else {
            return;
        };
        let is_piece = match before {
            "" => after.starts_with(OUTSIDE) || after.starts_with(char::is_alphanumeric),
            _ => before
                .rsplit_once('/')
                .is_some_and(|(folder, _)| Grant::of_path(&format!("{folder}/"), true).is_some()),
        };
        self.grants.extend(is_piece.then(|| set_outside("a mount")));
    }

    /// A setting, or a list of them, each of which gives something or not by its value.
    fn switch(&mut self, holder: &Value, key: &str, grant: impl Fn(&str) -> Option<Grant>) {
        for written in one_or_many(holder.at(key)).iter().filter_map(Value::as_str) {
            let value = self.filled(written);
            let is_open = interpolated(written, self.probing).trim() != value;
            self.grants
                .extend(grant(&value).or_else(|| is_open.then(|| set_outside(key))));
        }
    }

    fn filled(&self, written: &str) -> String {
        interpolated(written, self.dotenv).trim().to_owned()
    }
}

/// The services, volumes, secrets and configs of one document, each with its kind and its name.
fn members(document: &Value) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    ["service", "volume", "secret", "config"]
        .into_iter()
        .flat_map(move |kind| {
            let section = document.get(format!("{kind}s")).and_then(Value::as_object);
            section
                .into_iter()
                .flatten()
                .map(move |(name, value)| (kind, name.as_str(), value))
        })
}

pub fn holder(kind: &str, name: &str) -> String {
    format!("{kind} {name:?}")
}

/// The name after each `$`.
fn variables(text: &str) -> impl Iterator<Item = &str> {
    let references = text.split("$$").flat_map(|part| part.split('$').skip(1));
    let names = references.filter_map(|rest| {
        rest.trim_start_matches('{')
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    });
    names.filter(|name| !name.is_empty())
}

fn one_or_many(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The values of a mapping, or of a list of `name=value`.
fn named_values(value: &Value) -> impl Iterator<Item = &str> {
    let mapped = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    let listed = one_or_many(value)
        .iter()
        .filter_map(|pair| Some(pair.as_str()?.split_once('=')?.1));
    mapped.filter_map(Value::as_str).chain(listed)
}

fn is_on(value: &str) -> bool {
    !FALSE.iter().any(|off| off.eq_ignore_ascii_case(value))
}

fn set_outside(what: &str) -> Grant {
    Grant::Unseen(format!(
        "a variable from outside the project decides {what}"
    ))
}

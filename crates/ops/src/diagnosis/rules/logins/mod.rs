//! A refused login, joined with whether the two sides' secrets are equal. No value of either is told.

mod engines;
mod passwords;

use engines::{ENGINES, Engine};
use passwords::{PASSWORD_VARIABLE, Password};

use crate::diagnosis::address::Mention;
use crate::diagnosis::facts::{Facts, Member, Place};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::diagnosis::rules::calls::{configure, dotenv_name, on_project, set_key};
use crate::logs::Phrase;
use crate::model::age;
use crate::next::Next;

static USER: Phrase = Phrase::new(r#"(?:for\suser|role)\s\\?["']([\w.@-]+)"#);
static NO_DATABASE: Phrase = Phrase::new(
    r#"database\s\\?"([\w.-]+)\\?"\sdoes\snot\sexist | (?:unknown|to)\sdatabase\s'([\w.-]+)'"#,
);
static SENT_NONE: Phrase = Phrase::new(r"NOAUTH | no\spassword\ssupplied | using\spassword:\sNO");
static WANTS_NONE: Phrase = Phrase::new(r"(?:without\sany|but\sno)\spassword");
static PROTECTED: Phrase = Phrase::new(r"protected\smode");
static FOUND_OLD_DATA: Phrase = Phrase::new(
    r"skipping\sinitiali[sz]ation | initiali[sz]ation\sis\sskipped | upgrade\snot\srequired",
);

/// One client's refused login at one server.
struct Login<'f> {
    facts: &'f Facts,
    engine: &'f Engine,
    client: &'f Member,
    server: &'f Member,
    line: &'f str,
}

impl Facts {
    pub(in crate::diagnosis) fn has_refused_login(&self) -> bool {
        self.members.iter().any(|member| {
            ENGINES
                .iter()
                .any(|engine| member.says(&engine.refusal).is_some())
        })
    }
}

/// The member is the client. A client that keeps quiet is known by the server's log and its own settings.
pub fn refused(facts: &Facts, client: &Member) -> Option<Finding> {
    ENGINES
        .iter()
        .filter(|engine| !engine.runs_in(facts, client))
        .find_map(|engine| {
            let servers: Vec<&Member> = facts
                .members
                .iter()
                .filter(|member| engine.runs_in(facts, member))
                .collect();
            let names = |member: &Member, server: &Member| {
                Mention::find(facts, member, &[server.service(), server.name()], None).is_some()
            };
            let named = servers.iter().find(|server| names(client, server));
            let server = *named.or(servers.first().filter(|_| servers.len() == 1))?;
            let heard = || {
                let clients = facts
                    .own()
                    .filter(|other| other.service() != server.service() && names(other, server));
                let is_the_one = named.is_some()
                    && (client.is_failing() || (server.is_failing() && clients.count() == 1));
                server
                    .complaints
                    .iter()
                    .find(|line| is_the_one && engine.refusal.is_in(line))
                    .map(String::as_str)
            };
            // After a wrong password, Redis also says of each command that it has had none.
            let wrong = client
                .complaints
                .iter()
                .find(|line| engine.refusal.is_in(line) && !SENT_NONE.is_in(line));
            let said = client
                .says(&engine.refusal)
                .map(|line| wrong.map_or(line, String::as_str));
            let line = said.or_else(heard)?;
            Some(
                Login {
                    facts,
                    engine,
                    client,
                    server,
                    line,
                }
                .explain()
                .quoting([line]),
            )
        })
}

impl<'f> Login<'f> {
    fn explain(&self) -> Finding {
        let (client, server) = (self.client.name(), self.server.name());
        if PROTECTED.is_in(self.line) {
            return Finding::new(Kind::NoPassword, Certain, format!("{server} has no password and is in protected mode, so it serves no other container."))
                .fix("Give it a password with --requirepass, and the client the same.", configure(self.facts, self.server));
        }
        if WANTS_NONE.is_in(self.line) {
            return Finding::new(
                Kind::PasswordsDiffer,
                Certain,
                format!("{client} sends a password, and {server} has none."),
            )
            .fix(
                "Give both the same one.",
                configure(self.facts, self.server),
            );
        }
        let (expected, sent) = (self.expected(), self.sent());
        self.wrong_account().unwrap_or_else(|| match (expected, &sent[..]) {
            (expected, _) if SENT_NONE.is_in(self.line) => self.none_sent(expected, &sent),
            (Some(expected), _) if sent.iter().any(|sent| sent.value == expected.value) => self.equal(&expected, &sent),
            (Some(expected), [first, ..]) => self.different(&expected, first, sent.len() == 1),
            _ => Finding::new(Kind::LoginRefused, Possible, format!("{server} refuses the login of {client}. The two passwords could not be compared."))
                .fix("Give both the same password.", configure(self.facts, self.client)),
        })
    }

    /// The user or the database that is asked for is not the one that the server is set up with.
    fn wrong_account(&self) -> Option<Finding> {
        let config = &self.server.container.config;
        let (what, asked, settings, variable_words): (_, _, Vec<(&str, &str)>, _) =
            match NO_DATABASE.pick(self.line) {
                Some(database) => {
                    let names = [
                        "POSTGRES_DB",
                        "MARIADB_DATABASE",
                        "MYSQL_DATABASE",
                        "POSTGRES_USER",
                    ]
                    .into_iter();
                    (
                        "database",
                        database,
                        names
                            .filter_map(|name| Some((name, config.variable(name)?)))
                            .take(1)
                            .collect(),
                        ["NAME", "DATABASE", "_DB"],
                    )
                }
                None => (
                    "user",
                    USER.pick(self.line)?,
                    self.accounts()
                        .map(|(variable, user, _)| (variable, user))
                        .collect(),
                    ["USER"; 3],
                ),
            };
        let (client, server) = (self.client.name(), self.server.name());
        if settings.iter().any(|(_, value)| *value == asked) {
            let is_missing = what == "database" || self.line.contains("does not exist");
            return is_missing.then(|| {
                Finding::new(Kind::WrongAccount, Likely, format!("{server} is set up for the {what} {asked}, but made its data before that, and reads such settings only then."))
                    .facts(self.age_of_data())
                    .fix(format!("Create the {what} in it, or go back to the earlier name."), self.on_project("project.undo"))
            });
        }
        let (setting, _) = settings.first()?;
        let mut variables = self.client.container.config.variables();
        let asker = variables
            .find(|(name, value)| {
                *value == asked && variable_words.iter().any(|word| name.contains(word))
            })
            .map(|(name, _)| name);
        let by = asker.map(|name| format!(" ({name})")).unwrap_or_default();
        let other = if setting.is_empty() {
            "has only its default one".to_owned()
        } else {
            format!("is set up with another ({setting})")
        };
        let finding = Finding::new(
            Kind::WrongAccount,
            Likely,
            format!("{client} asks for the {what} {asked}{by}, and {server} {other}."),
        );
        Some(finding.blaming(self.client, asker).fix(
            format!("Give both the same {what}."),
            configure(self.facts, self.client),
        ))
    }

    fn none_sent(&self, expected: Option<Password>, sent: &[Password]) -> Finding {
        let wanted = expected
            .map(|expected| format!("it is set by {}", expected.place.in_words_of(self.server)));
        let empty = self
            .password_variables()
            .filter(|(_, value)| value.is_empty())
            .map(|(name, _)| name);
        let unused = sent
            .first()
            .map(|sent| format!("{} holds one, which its program does not send", sent.place));
        Finding::new(
            Kind::NoPassword,
            Certain,
            format!(
                "{} wants a password, and {} sends none.",
                self.server.name(),
                self.client.name()
            ),
        )
        .facts(wanted.into_iter().chain(unused))
        .blaming(self.client, empty)
        .fix(
            "Give the client that password, in the setting that its program reads.",
            configure(self.facts, self.client),
        )
    }

    fn different(&self, expected: &Password, sent: &Password, is_the_only_one: bool) -> Finding {
        let cause = format!(
            "The password in {} is not the one in {}.",
            sent.place.in_words_of(self.client),
            expected.place.in_words_of(self.server)
        );
        let is_padded = sent.value.trim_matches([' ', '\r', '"', '\''])
            == expected.value.trim_matches([' ', '\r', '"', '\'']);
        let reference = self.in_dotenv(expected).map(|name| format!("${{{name}}}"));
        let whole = sent
            .place
            .variable()
            .filter(|name| PASSWORD_VARIABLE.is_in(name));
        let call = whole.zip(reference).and_then(|(name, reference)| {
            set_key(
                self.facts,
                self.client,
                &format!("environment.{name}"),
                reference,
            )
        });
        Finding::new(
            Kind::PasswordsDiffer,
            Certainty::certain_if(is_the_only_one),
            cause,
        )
        .facts(is_padded.then(|| "they differ only in quotes or spaces".to_owned()))
        .blaming(self.client, sent.place.variable())
        .blaming(self.server, expected.place.variable())
        .fix(
            "Have both take it from one variable.",
            call.or(configure(self.facts, self.client)),
        )
    }

    fn equal(&self, expected: &Password, sent: &[Password]) -> Finding {
        let (client, server) = (self.client.name(), self.server.name());
        let place = sent
            .iter()
            .find(|sent| sent.value == expected.value)
            .map_or(Place::Command, |sent| sent.place);
        let equal = format!(
            "{} equals {}",
            place.in_words_of(self.client),
            expected.place.in_words_of(self.server)
        );
        let is_in_url = place
            .variable()
            .is_some_and(|name| !PASSWORD_VARIABLE.is_in(name));
        let is_raw = self
            .facts
            .settings(self.client)
            .any(|(other, text)| other == place && text.contains(&expected.value));
        if is_in_url && is_raw && expected.value.contains(['@', '/', '#', '?', '%']) {
            return Finding::new(Kind::ChangedValue, Likely, format!("The password in {place} of {client} holds a character that has a meaning in a URL."))
                .fix("Percent-encode it there, or use a password of letters and digits.", configure(self.facts, self.client));
        }
        if !self.engine.keeps_accounts {
            return Finding::new(
                Kind::LoginRefused,
                Possible,
                format!("{server} refuses {client}, although they have the same password."),
            )
            .fact(equal);
        }
        let found_data = self
            .server
            .last_run()
            .iter()
            .any(|line| FOUND_OLD_DATA.is_in(&line.text));
        let rotate = self
            .in_dotenv(expected)
            .filter(|_| self.engine.can_rotate)
            .and_then(|name| {
                Some(
                    self.on_project("project.rotate_password")?
                        .with("variable", name),
                )
            });
        let cause = format!(
            "{server} keeps an older password in its data: it reads {} only when that is first initialized.",
            expected.place
        );
        Finding::new(
            Kind::OldPassword,
            Certainty::certain_if(found_data && sent.len() == 1),
            cause,
        )
        .fact(equal)
        .facts(self.age_of_data())
        .fix(
            "Change the password in the database itself, or put the old one back.",
            rotate,
        )
    }

    /// The variable of `.env` that the server takes its password from.
    fn in_dotenv(&self, expected: &Password) -> Option<String> {
        dotenv_name(
            self.facts.project_of(self.server)?,
            self.server,
            expected.place.variable()?,
        )
    }

    fn age_of_data(&self) -> Option<String> {
        let mounts = &self.server.container.mounts;
        let mount = mounts
            .iter()
            .filter(|mount| mount.is_writable)
            .min_by_key(|mount| !mount.destination.starts_with("/var/lib"))?;
        let made = mount
            .volume
            .as_ref()
            .and_then(|volume| self.facts.volumes.get(volume));
        let older = made
            .zip(self.server.container.created)
            .map(|(made, created)| created.as_second() - made.as_second());
        let older = older
            .filter(|seconds| *seconds > 2)
            .map(|seconds| format!(", made {} before the container", age(seconds)));
        Some(format!(
            "its data is in {}{}",
            self.facts.source_of(self.server, mount),
            older.unwrap_or_default()
        ))
    }

    fn on_project(&self, action: &'static str) -> Option<Next> {
        Some(on_project(action, self.facts.project_of(self.server)?))
    }
}

//! A refused login, joined with whether the two sides' secrets are equal. No value of either is told.

use arcane_catalog::names::split_tag;
use percent_encoding::percent_decode_str;

use super::calls::{configure, dotenv_name, on_project, set_key};
use crate::diagnosis::address::Mention;
use crate::diagnosis::facts::{Facts, Member, Place};
use crate::diagnosis::finding::Certainty::{self, Certain, Likely, Possible};
use crate::diagnosis::finding::{Finding, Kind};
use crate::logs::Phrase;
use crate::model::age;
use crate::next::Next;

const ROTATE: &str = "project.set_env";

/// A kind of server, as its usual images are set up.
struct Engine {
    images: &'static [&'static str],
    port: i64,
    refusal: Phrase,
    /// The variable with the user's name, the name without it, and the variable with the password.
    accounts: &'static [(&'static str, &'static str, &'static str)],
    /// It reads those variables only when its data is first made.
    keeps_accounts: bool,
    can_rotate: bool,
}

static ENGINES: [Engine; 5] = [
    Engine {
        images: &["postgres", "postgis", "timescale", "pgvect"],
        port: 5432,
        refusal: Phrase::new(
            r#"password\sauthentication\sfailed | no\spassword\ssupplied | (?:role|database)\s\\?"[^"]+"\sdoes\snot\sexist"#,
        ),
        accounts: &[
            ("POSTGRES_USER", "postgres", "POSTGRES_PASSWORD"),
            ("POSTGRESQL_USERNAME", "postgres", "POSTGRESQL_PASSWORD"),
        ],
        keeps_accounts: true,
        can_rotate: true,
    },
    Engine {
        images: &["mariadb", "mysql", "percona"],
        port: 3306,
        refusal: Phrase::new(r"access\sdenied\sfor\suser | unknown\sdatabase"),
        accounts: &[
            ("MARIADB_USER", "", "MARIADB_PASSWORD"),
            ("MYSQL_USER", "", "MYSQL_PASSWORD"),
            ("", "root", "MARIADB_ROOT_PASSWORD"),
            ("", "root", "MYSQL_ROOT_PASSWORD"),
        ],
        keeps_accounts: true,
        can_rotate: true,
    },
    Engine {
        images: &["redis", "valkey", "keydb"],
        port: 6379,
        refusal: Phrase::new(
            r"NOAUTH | WRONGPASS | invalid\susername-password | ERR\sinvalid\spassword | AUTH.*(?:without\sany|but\sno)\spassword | protected\smode",
        ),
        accounts: &[("", "default", "REDIS_PASSWORD")],
        keeps_accounts: false,
        can_rotate: false,
    },
    Engine {
        images: &["mongo"],
        port: 27017,
        refusal: Phrase::new(r"mongo.*authentication\sfailed | AuthenticationFailed"),
        accounts: &[(
            "MONGO_INITDB_ROOT_USERNAME",
            "",
            "MONGO_INITDB_ROOT_PASSWORD",
        )],
        keeps_accounts: true,
        can_rotate: false,
    },
    Engine {
        images: &["rabbitmq"],
        port: 5672,
        refusal: Phrase::new(r"ACCESS.REFUSED | PLAIN\slogin\srefused"),
        accounts: &[("RABBITMQ_DEFAULT_USER", "guest", "RABBITMQ_DEFAULT_PASS")],
        keeps_accounts: true,
        can_rotate: false,
    },
];

static CLIENT: Phrase = Phrase::new(
    r"\b(?:psql|pg_dump\w*|(?:mysql|mariadb)(?:-?dump|\s-[hu])|\w+-cli|mongo(?:sh|dump))",
);
static SERVER: Phrase = Phrase::new(r"\b(?:\w+-server|mysqld|mariadbd|mongod)\b");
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
static REQUIRED_PASSWORD: Phrase =
    Phrase::new(r#"(?m)(?:--|^\s*)requirepass[=\s]+["']?([^\s"']+)"#);
static PASSWORD_VARIABLE: Phrase = Phrase::new(r"PASS(?:WORD|WD)?$ | PWD$ | _PW$ | _AUTH$");
static OF_A_DATABASE: Phrase = Phrase::new(r"DB|DATABASE|SQL|^PG|POSTGRES|MARIA|MONGO");
static OF_A_CACHE_OR_QUEUE: Phrase = Phrase::new(r"REDIS|VALKEY|CACHE|BROKER|QUEUE|AMQP|RABBIT");
static URL_LOGIN: Phrase = Phrase::new(r"://[^:/@\s]*:(?<password>\S+)@(?<host>[\w.-]+)");
static FLAG: Phrase = Phrase::new(
    r#"(?:\s(?-i:-a)\s|\s(?-i:-p)|--pass(?:word)?[=\s]|PGPASSWORD=|\bpassword=)["']?([^\s"';&$][^\s"';&]*)"#,
);

/// A real password, and where it is written.
struct Password<'f> {
    place: Place<'f>,
    value: String,
}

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

impl Engine {
    fn runs_in(&self, facts: &Facts, member: &Member) -> bool {
        let image = split_tag(&member.container.image)
            .0
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let is_a_tool = [
            "export",
            "admin",
            "backup",
            "express",
            "commander",
            "insight",
            "postgrest",
        ]
        .iter()
        .any(|word| image.contains(word));
        let has_port = facts
            .row(member)
            .is_some_and(|row| row.ports.iter().any(|port| port.private_port == self.port));
        // A server's image also serves to run its clients, as for a backup.
        let command = member.command.expose();
        let is_client = CLIENT.is_in(command) && !SERVER.is_in(command);
        (has_port || self.images.iter().any(|name| image.starts_with(name)))
            && !is_a_tool
            && !is_client
    }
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
            .and_then(|name| Some(self.on_project(ROTATE)?.with("variable", name)));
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

    /// Each account that the server is set up with: the variable with its name, the name, and its password's variable.
    fn accounts(&self) -> impl Iterator<Item = (&'f str, &'f str, &'f str)> {
        let config = &self.server.container.config;
        self.engine
            .accounts
            .iter()
            .filter_map(move |&(user, default, password)| {
                let is_set_up = config
                    .variable(password)
                    .or(config.variable(&format!("{password}_FILE")))
                    .is_some();
                let (variable, name) = config
                    .variable(user)
                    .map_or(("", default), |name| (user, name));
                is_set_up.then_some((variable, name, password))
            })
    }

    fn expected(&self) -> Option<Password<'f>> {
        let required = self.facts.settings(self.server).find_map(|(place, text)| {
            let value = REQUIRED_PASSWORD
                .pick(text)
                .filter(|value| !value.starts_with('$'))?;
            Some(Password {
                place,
                value: value.to_owned(),
            })
        });
        required.or_else(|| {
            let (_, _, variable) = self
                .accounts()
                .find(|(_, name, _)| USER.pick(self.line).is_none_or(|user| user == *name))?;
            let value = self.server.container.config.variable(variable)?.to_owned();
            Some(Password {
                place: Place::Variable(variable),
                value,
            })
        })
    }

    /// The passwords that the client may be sending to this server, the likeliest first.
    fn sent(&self) -> Vec<Password<'f>> {
        let hosts = [self.server.service(), self.server.name()];
        let in_urls = self.facts.settings(self.client).flat_map(|(place, text)| {
            URL_LOGIN
                .find_all(text)
                .filter(|url| url.group("host").is_some_and(|host| hosts.contains(&host)))
                .filter_map(move |url| {
                    Some(Password {
                        place,
                        value: percent_decode_str(url.group("password")?)
                            .decode_utf8_lossy()
                            .into_owned(),
                    })
                })
        });
        let in_urls: Vec<Password> = in_urls.collect();
        if !in_urls.is_empty() {
            return in_urls;
        }
        let in_command = FLAG
            .pick(self.client.command.expose())
            .map(|value| (Place::Command, value));
        let in_variables = self
            .password_variables()
            .map(|(name, value)| (Place::Variable(name), value));
        let all = in_variables
            .chain(in_command)
            .filter(|(_, value)| !value.is_empty());
        all.map(|(place, value)| Password {
            place,
            value: value.to_owned(),
        })
        .collect()
    }

    /// Those that are named for this kind of server or, if there are none, those named for no kind.
    fn password_variables(&self) -> impl Iterator<Item = (&'f str, &'f str)> {
        let (own, other) = match self.engine.port {
            6379 | 5672 => (&OF_A_CACHE_OR_QUEUE, &OF_A_DATABASE),
            _ => (&OF_A_DATABASE, &OF_A_CACHE_OR_QUEUE),
        };
        let config = &self.client.container.config;
        let all = || {
            config
                .variables()
                .filter(|(name, _)| PASSWORD_VARIABLE.is_in(name))
        };
        let has_own = all().any(|(name, _)| own.is_in(name));
        all().filter(move |(name, _)| {
            if has_own {
                own.is_in(name)
            } else {
                !other.is_in(name) && !name.contains('_')
            }
        })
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

//! Where the two sides of a login have their passwords.

use percent_encoding::percent_decode_str;

use super::{Login, USER};
use crate::diagnosis::facts::Place;
use crate::logs::Phrase;

static REQUIRED_PASSWORD: Phrase =
    Phrase::new(r#"(?m)(?:--|^\s*)requirepass[=\s]+["']?([^\s"']+)"#);
pub static PASSWORD_VARIABLE: Phrase = Phrase::new(r"PASS(?:WORD|WD)?$ | PWD$ | _PW$ | _AUTH$");
static OF_A_DATABASE: Phrase = Phrase::new(r"DB|DATABASE|SQL|^PG|POSTGRES|MARIA|MONGO");
static OF_A_CACHE_OR_QUEUE: Phrase = Phrase::new(r"REDIS|VALKEY|CACHE|BROKER|QUEUE|AMQP|RABBIT");
static URL_LOGIN: Phrase = Phrase::new(r"://[^:/@\s]*:(?<password>\S+)@(?<host>[\w.-]+)");
static FLAG: Phrase = Phrase::new(
    r#"(?:\s(?-i:-a)\s|\s(?-i:-p)|--pass(?:word)?[=\s]|PGPASSWORD=|\bpassword=)["']?([^\s"';&$][^\s"';&]*)"#,
);

/// A real password, and where it is written.
pub struct Password<'f> {
    pub place: Place<'f>,
    pub value: String,
}

impl<'f> Login<'f> {
    /// Each account that the server is set up with: the variable with its name, the name, and its password's variable.
    pub(super) fn accounts(&self) -> impl Iterator<Item = (&'f str, &'f str, &'f str)> {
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

    pub(super) fn expected(&self) -> Option<Password<'f>> {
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
    pub(super) fn sent(&self) -> Vec<Password<'f>> {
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
    pub(super) fn password_variables(&self) -> impl Iterator<Item = (&'f str, &'f str)> {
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
}

//! The operator's settings. A flag beats its variable, and a malformed value stops the start.

pub mod declared;
mod listener;
mod source;

use std::path::PathBuf;

use anyhow::{Result, bail};
use arcane_catalog::{Confirm, Patterns, Policy, Secrets};
use arcane_engine::{Config, Connection, Credential};
use declared::*;
use secrecy::SecretString;
pub(crate) use source::{Source, read_text};
use tracing::level_filters::LevelFilter;

use crate::mcp::{Options, Surface};

const MIN_SIGNING_KEY_CHARS: usize = 32;

pub(crate) struct Settings {
    pub engine: Config,
    pub checkpoints: arcane_ops::Settings,
    pub credential: Credential,
    pub mcp: Options,
    pub log_level: LevelFilter,
    pub demo: bool,
    pub http: bool,
    pub listener: crate::http::Options,
    /// The settings that were given and are no credentials, by variable.
    pub given: Vec<(&'static str, String)>,
}

impl Settings {
    pub fn read(source: &Source) -> Result<Self> {
        let (demo, http) = (source.switch(&DEMO)?, source.switch(&HTTP)?);
        let mut connection = Connection::new(source.duration(&TIMEOUT)?);
        if !demo {
            read_connection(source, &mut connection)?;
        }
        let engine = Config {
            connection,
            policy: Policy {
                read_only: source.switch(&READ_ONLY)?,
                safe_mode: source.switch(&SAFE_MODE)?,
                exclude: source.parse(&EXCLUDE_TOOLS, Patterns::parse)?,
                include: source.parse(&INCLUDE_TOOLS, Patterns::parse)?,
                confirm: source.choice(
                    &CONFIRM,
                    &[
                        ("auto", Confirm::Auto),
                        ("any", Confirm::Any),
                        ("human", Confirm::Human),
                    ],
                )?,
                secrets: source.choice(
                    &SECRETS,
                    &[
                        ("masked", Secrets::Masked),
                        ("shown", Secrets::Shown),
                        ("never", Secrets::Never),
                    ],
                )?,
            },
            default_environment: if demo {
                ENVIRONMENT_ID.default.to_owned()
            } else {
                source.parse(&ENVIRONMENT_ID, one_host)?
            },
            action_timeout: source.duration(&ACTION_TIMEOUT)?,
            wait: source.duration(&WAIT)?,
            max_result_chars: source.number(&MAX_RESULT_CHARS, 500)?,
            rate_limit: source.number(&RATE_LIMIT, 0)?,
            // The folder is the server's, and HTTP callers are strangers to it.
            files_dir: source.optional(&FILES_DIR, folder)?.filter(|_| !http),
            audit_log: source.switch(&AUDIT_LOG)?,
        };
        let checkpoints = arcane_ops::Settings {
            helper_image: source.parse(&HELPER_IMAGE, image)?,
            max_size: source.parse(&CHECKPOINT_MAX_SIZE, size)?,
            keep: match source.text(&CHECKPOINT_KEEP).trim() {
                "0" | "0s" | "0d" => std::time::Duration::ZERO,
                _ => source.duration(&CHECKPOINT_KEEP)?,
            },
        };
        let mcp = Options {
            surface: source.choice(&TOOL_SURFACE, &Surface::NAMED)?,
            elicitation: source.switch(&ELICITATION)?,
            icons: source.switch(&ICONS)?,
            resource_links: source.switch(&RESOURCE_LINKS)?,
            signing_key: source.optional(&SIGNING_KEY, signing_key)?,
            simulated: demo,
        };
        let credential = if demo {
            Credential::ApiKey(arcane_demo::API_KEY.into())
        } else {
            read_credential(source)?
        };
        let log_level = source.parse(&LOG_LEVEL, str::parse)?;
        let public = GROUPS
            .iter()
            .flat_map(|(_, settings)| *settings)
            .filter(|setting| setting.flag != Flag::Never);
        let given = public
            .filter_map(|setting| {
                Some((setting.variable, source.given(setting)?.trim().to_owned()))
            })
            .collect();
        Ok(Self {
            engine,
            checkpoints,
            credential,
            mcp,
            log_level,
            demo,
            http,
            listener: listener::read(source)?,
            given,
        })
    }
}

fn read_connection(source: &Source, connection: &mut Connection) -> Result<()> {
    source.optional(&URL, |text| connection.set_address(text))?;
    source.optional(&CA_FILE, |path| {
        connection.trust(read_text(path)?.as_bytes())
    })?;
    source.optional(&HEADERS, |text| {
        header_lines(text)
            .iter()
            .try_for_each(|line| connection.add_header(line))
    })?;
    connection.skip_tls_verify = source.switch(&SKIP_TLS_VERIFY)?;
    Ok(())
}

fn read_credential(source: &Source) -> Result<Credential> {
    let from_variable = source.optional(&API_KEY, api_key)?;
    let from_file = source.optional(&API_KEY_FILE, |path| api_key(&read_text(path)?))?;
    Ok(
        match (
            from_variable,
            from_file,
            source.given(&USERNAME),
            source.given(&PASSWORD),
        ) {
            (Some(_), Some(_), ..) => {
                bail!("ARCANE_API_KEY and ARCANE_API_KEY_FILE are both set; keep one")
            }
            (Some(key), ..) | (_, Some(key), ..) => Credential::ApiKey(key),
            (.., Some(username), Some(password)) => Credential::Login {
                username: username.trim().to_owned(),
                password: password.into(),
            },
            (.., None, None) => Credential::None,
            _ => bail!("ARCANE_USERNAME and ARCANE_PASSWORD must be set together"),
        },
    )
}

fn api_key(text: &str) -> Result<SecretString, String> {
    let is_key = text
        .chars()
        .all(|c| c.is_ascii_graphic() && !"\"'".contains(c))
        && !text.starts_with(API_KEY.variable);
    match text {
        "" => Err("it is empty".to_owned()),
        _ if is_key => Ok(text.into()),
        _ => Err(
            "it must hold the key alone, with no name, quotes, spaces or further lines".to_owned(),
        ),
    }
}

fn signing_key(text: &str) -> Result<SecretString, String> {
    if text.len() >= MIN_SIGNING_KEY_CHARS {
        Ok(text.into())
    } else {
        Err(format!(
            "it needs at least {MIN_SIGNING_KEY_CHARS} characters"
        ))
    }
}

fn image(text: &str) -> Result<String, String> {
    match text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-:/@".contains(c))
    {
        true => Ok(text.to_owned()),
        false => Err(format!("{text:?} is not the name of an image")),
    }
}

fn size(text: &str) -> Result<u64, String> {
    let size = parse_size::parse_size(text).ok().filter(|size| *size > 0);
    size.ok_or(format!("{text:?} is not a size such as 500MB or 10GiB"))
}

fn one_host(text: &str) -> Result<String, String> {
    let is_one = !text.eq_ignore_ascii_case("all") && !text.contains([',', '/', '?', '#']);
    if is_one {
        Ok(text.to_owned())
    } else {
        Err(format!("{text:?} is not the ID or name of one host"))
    }
}

fn folder(path: &str) -> Result<PathBuf, String> {
    std::path::absolute(path)
        .ok()
        .filter(|path| path.is_dir())
        .ok_or(format!("{path} is not a folder"))
}

/// A comma or a semicolon ends a header only where the next `Name:` follows, since values can hold both.
fn header_lines(text: &str) -> Vec<String> {
    let starts_header = |piece: &str| {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        piece
            .trim_start()
            .split_once(':')
            .is_some_and(|(name, value)| is_name(name) && !value.starts_with("//"))
    };
    let mut headers: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        for (index, piece) in line.split_inclusive([',', ';']).enumerate() {
            match headers.last_mut() {
                Some(header) if index > 0 && !starts_header(piece) => *header += piece,
                _ => headers.push(piece.to_owned()),
            }
        }
    }
    headers
        .iter()
        .map(|header| header.trim().trim_end_matches([',', ';']).to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use secrecy::ExposeSecret;

    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&Source::new(
            [].into(),
            variables
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        ))
    }

    #[test]
    fn every_default_is_valid_and_an_empty_variable_counts_as_unset() {
        let empty: Vec<_> = GROUPS
            .iter()
            .flat_map(|(_, settings)| *settings)
            .map(|setting| (setting.variable, " "))
            .collect();
        let Settings {
            engine, credential, ..
        } = read(&empty).unwrap();
        assert_eq!(
            (
                engine.wait,
                engine.rate_limit,
                engine.default_environment.as_str()
            ),
            (Duration::from_secs(45), 50, "0")
        );
        assert!(matches!(credential, Credential::None) && engine.connection.address().is_none());
    }

    #[test]
    fn booleans_and_durations_may_be_written_in_the_usual_ways() {
        for (text, expected) in [
            ("TRUE", true),
            ("1", true),
            ("yes", true),
            ("true\r", true),
            ("No", false),
            ("0", false),
        ] {
            assert_eq!(
                read(&[("ARCANE_MCP_READ_ONLY", text)])
                    .unwrap()
                    .engine
                    .policy
                    .read_only,
                expected
            );
        }
        for text in ["90s", "1m30s", "1m 30s", "1.5m", "90S"] {
            assert_eq!(
                read(&[("ARCANE_MCP_WAIT", text)]).unwrap().engine.wait,
                Duration::from_secs(90)
            );
        }
    }

    #[test]
    fn a_malformed_value_names_its_setting() {
        for (variable, value) in [
            ("ARCANE_MCP_READ_ONLY", "ture"),
            ("ARCANE_MCP_TIMEOUT", "60"),
            ("ARCANE_MCP_WAIT", "-1s"),
            ("ARCANE_MCP_RATE_LIMIT", "many"),
            ("ARCANE_MCP_TOOL_SURFACE", "all"),
            ("ARCANE_MCP_LOG_LEVEL", "loud"),
            ("ARCANE_MCP_FILES_DIR", "no/such/folder"),
            ("ARCANE_ENVIRONMENT_ID", "all"),
            ("ARCANE_CA_FILE", "Cargo.toml"),
            ("ARCANE_USERNAME", "lonely"),
            ("ARCANE_MCP_HTTP_ADDR", "8080"),
            ("ARCANE_MCP_HTTP_ALLOWED_HOSTS", "https://mcp.example.com"),
            ("ARCANE_MCP_HTTP_ALLOWED_HOSTS", "*.example.com"),
            ("ARCANE_MCP_HTTP_ALLOWED_ORIGINS", "chat.example.com"),
            ("ARCANE_MCP_HTTP_TLS_CERT_FILE", "Cargo.toml"),
            ("ARCANE_MCP_HTTP_TLS_KEY_FILE", "Cargo.toml"),
            ("ARCANE_MCP_HTTP_MAX_KEYS", "0"),
            ("ARCANE_MCP_HTTP_MAX_MEMORY", "256"),
            ("ARCANE_MCP_OAUTH_ISSUER", "http://id.example.com"),
            ("ARCANE_MCP_OAUTH_ISSUER", "https://id.example.com"),
            ("ARCANE_MCP_OAUTH_SCOPES", "openid"),
            ("ARCANE_MCP_PUBLIC_URL", "mcp.example.com"),
        ] {
            let message = read(&[(variable, value)]).err().unwrap().to_string();
            assert!(message.starts_with(variable), "{message}");
        }
    }

    #[test]
    fn a_malformed_secret_is_not_repeated() {
        for variable in ["ARCANE_API_KEY", "ARCANE_HEADERS", "ARCANE_MCP_SIGNING_KEY"] {
            let message = read(&[(variable, "hunter2 hunter2")])
                .err()
                .unwrap()
                .to_string();
            assert!(
                message.starts_with(variable) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_flag_beats_its_variable() {
        let source = Source::new(
            [(READ_ONLY.variable, "false".to_owned())].into(),
            [(READ_ONLY.variable.to_owned(), "true".to_owned())],
        );
        assert!(!Settings::read(&source).unwrap().engine.policy.read_only);
    }

    #[test]
    fn a_key_file_saved_on_windows_gives_the_same_key() {
        for saved in [
            "arc_123",
            "arc_123\n",
            "arc_123\r\n\r\n",
            "\u{feff}arc_123\r\n",
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, saved).unwrap();
            let credential = read(&[("ARCANE_API_KEY_FILE", file.path().to_str().unwrap())])
                .unwrap()
                .credential;
            assert!(
                matches!(credential, Credential::ApiKey(key) if key.expose_secret() == "arc_123")
            );
        }
    }

    #[test]
    fn headers_split_only_where_a_new_name_begins() {
        let lines =
            header_lines("CF-Id: a, CF-Secret: b,c\r\nCookie: x=1; y=2;Link: <a>, https://h");
        assert_eq!(
            lines,
            [
                "CF-Id: a",
                "CF-Secret: b,c",
                "Cookie: x=1; y=2",
                "Link: <a>, https://h"
            ]
        );
    }
}

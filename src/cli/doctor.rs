//! `doctor`: checks each link from here to every host's Docker, and says how to mend what fails.

use std::process::ExitCode;

use arcane_common::{Error, Fault, Json, Object};
use arcane_engine::{Call, CallOptions, Failure, Origin, Session, Unattended};
use futures_util::future::join_all;
use serde_json::{Value, json};

#[derive(Default)]
struct Report {
    has_failed: bool,
}

pub async fn run(session: &Session) -> ExitCode {
    let mut report = Report::default();
    if report.connection(session).await {
        report.hosts(session).await;
    }
    if report.has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

impl Report {
    /// Whether Arcane answers.
    async fn connection(&mut self, session: &Session) -> bool {
        let connection = &session.config().connection;
        let address = connection.address().unwrap_or_default();
        let catalog = match session.bound_catalog().await {
            Ok(catalog) => catalog,
            Err(error) => {
                self.failure(
                    if error.fault() == Fault::Tls {
                        "TLS"
                    } else {
                        "address"
                    },
                    &error,
                );
                return false;
            }
        };
        line("ok", "address", address);
        match (address.starts_with("https:"), connection.skip_tls_verify) {
            (true, false) => line("ok", "TLS", "the certificate is trusted"),
            (true, true) => line(
                "warn",
                "TLS",
                "the certificate is not checked; ARCANE_CA_FILE is safer than ARCANE_SKIP_TLS_VERIFY",
            ),
            (false, _) => line(
                "note",
                "TLS",
                "plain HTTP: the credential travels unencrypted",
            ),
        }
        let version = call(session, "server.app_version", json!({"detail": "full"})).await;
        self.check(
            "version",
            version.map(|version| format!("Arcane {}", version.text("displayVersion"))),
        );

        let offered = || {
            catalog
                .actions()
                .filter(|action| session.policy().withholds(action).is_none())
        };
        let source = if catalog.is_built_in() {
            "the built-in description of"
        } else {
            "Arcane's own OpenAPI document,"
        };
        let derived = offered().filter(|action| action.entry().derived).count();
        line(
            "ok",
            "catalog",
            &format!(
                "{source} {}: {} actions, {derived} of them derived",
                catalog.version(),
                offered().count()
            ),
        );
        if catalog.is_built_in() {
            line(
                "warn",
                "catalog",
                "let /api/openapi.json through your proxy, so that the actions fit your version exactly",
            );
        }
        session
            .policy()
            .stray_patterns(catalog.actions())
            .iter()
            .for_each(|warning| line("warn", "settings", warning));
        true
    }

    async fn hosts(&mut self, session: &Session) {
        let hosts = match call(session, "environment.list", json!({"limit": -1})).await {
            Ok(hosts) => hosts,
            Err(error) => {
                return self.failure(
                    if error.fault() == Fault::Permission {
                        "hosts"
                    } else {
                        "credential"
                    },
                    &error,
                );
            }
        };
        line("ok", "credential", "accepted");
        let (hosts, disabled): (Vec<&Value>, Vec<&Value>) = hosts
            .list("items")
            .iter()
            .partition(|host| host["enabled"] != false);
        let default = &session.config().default_environment;
        if !hosts
            .iter()
            .any(|host| host["id"] == *default || host["name"] == *default)
        {
            let error = Error::bad_call(format!("No enabled host has the ID or name {default:?}."))
                .hint("Set ARCANE_ENVIRONMENT_ID to one below.");
            self.failure("default host", &error.into());
        }
        // Arcane calls a host online even when its Docker is down, so Docker itself is asked.
        let infos = join_all(
            hosts
                .iter()
                .map(|host| call(session, "system.info", json!({"environmentId": host["id"]}))),
        )
        .await;
        for (host, info) in hosts.iter().zip(infos) {
            let docker = info.map(|info| {
                format!(
                    "Docker {}, {} containers running",
                    info.text("dockerVersion"),
                    info.number("running")
                )
            });
            self.check(&format!("host {}", host.text("name")), docker);
        }
        disabled.iter().for_each(|host| {
            line(
                "note",
                &format!("host {}", host.text("name")),
                "disabled in Arcane",
            )
        });
    }

    fn check(&mut self, subject: &str, outcome: Result<String, Failure>) {
        match outcome {
            Ok(finding) => line("ok", subject, &finding),
            Err(error) => self.failure(subject, &error),
        }
    }

    fn failure(&mut self, subject: &str, error: &Failure) {
        let is_skipped = matches!(error.fault(), Fault::Forbidden | Fault::Unsupported);
        self.has_failed |= !is_skipped;

        line(
            if is_skipped { "skip" } else { "FAIL" },
            subject,
            error.cause(),
        );
        if !error.next_step().is_empty() {
            line("", "", error.next_step());
        }
    }
}

pub(super) async fn call(
    session: &Session,
    action: &str,
    params: Value,
) -> Result<Object, Failure> {
    let origin = Origin {
        message: "tool call",
        surface: "cli",
        tool: "doctor".to_owned(),
    };
    let params = params.as_object().cloned().unwrap_or_default();
    Ok(session
        .call(
            Call {
                action: action.to_owned(),
                params,
                confirm: false,
                options: CallOptions::unhurried(session.config()),
                origin,
            },
            &Unattended,
        )
        .await?
        .value)
}

fn line(verdict: &str, subject: &str, text: &str) {
    super::printing::print(&format!("{verdict:<5} {subject:<18} {text}"));
}

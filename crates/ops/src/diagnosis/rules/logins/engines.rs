//! The servers whose logins are understood.

use arcane_catalog::names::split_tag;

use crate::diagnosis::facts::{Facts, Member};
use crate::logs::Phrase;

/// A kind of server, as its usual images are set up.
pub struct Engine {
    pub images: &'static [&'static str],
    pub port: i64,
    pub refusal: Phrase,
    /// The variable with the user's name, the name without it, and the variable with the password.
    pub accounts: &'static [(&'static str, &'static str, &'static str)],
    /// It reads those variables only when its data is first made.
    pub keeps_accounts: bool,
    pub can_rotate: bool,
}

pub static ENGINES: [Engine; 5] = [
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

impl Engine {
    pub(super) fn runs_in(&self, facts: &Facts, member: &Member) -> bool {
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

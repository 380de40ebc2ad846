//! Secrets that nothing has told of: beside a secret-like name, behind a flag, or of a known form.

use arcane_harness::{fuzz, text_of};
use arcane_secrets::{FileKind, Known};
use proptest::prelude::*;
use proptest::sample::select;

use crate::marked::{masked, real};

/// Each text as a file, and line by line as a log.
#[track_caller]
fn check(texts: &[&str]) {
    let mut wrong = Vec::new();
    for marked in texts {
        // A file of one word would be masked whole.
        let marked = format!("two words\n{marked}");
        let (text, expected) = (real(&marked), masked(&marked));
        let results = [
            FileKind::Other.mask(&text, &mut Known::default()),
            as_log(&text),
        ];
        wrong.extend(
            results
                .into_iter()
                .find(|result| *result != expected)
                .map(|result| format!("{marked}\n  gave {result}\n")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

fn as_log(text: &str) -> String {
    let mut scrubber = Known::default().scrubber();
    let lines: Vec<_> = text.split('\n').map(|line| scrubber.line(line)).collect();
    lines.join("\n")
}

#[test]
fn a_file_of_settings_loses_its_secrets_and_keeps_the_rest() {
    check(&[
        "[database]\r\nhost = db\r\nport = 5432\r\npassword = «correct horse is 4 battery»\r\n",
        "token = \"«abc»\" # from the admin page\nport = 80\nkeys = [\"«k3y-one»\", \"«k3y-two»\"]",
        "{\n  \"api_key\": \"«a \\\"b\\\" c»\",\n  \"port\": 8080,\n  \"pin\": «1234»\n}",
        "{\n  \"password\":\n    \"«abc»\",\n  \"tokens\": [\n    \"«t0ken-a»\",\n    \"«t0ken-b»\"\n  ]\n}",
        "<Config><Port>8989</Port><ApiKey>«abc»</ApiKey></Config>",
        "<password encrypted=\"no\"><![CDATA[«a<b»]]></password>",
        "<db:Password>\n  «swordfish»\n</db:Password>",
        "<add key=\"ApiKey\" value=\"«abc»\" /><add key=\"Port\" value=\"80\" />",
        "<entry key=\"db.password\">«abc»</entry>",
        "<user name=\"me\" password=\"«abc»\" roles=\"admin\"/>",
        "<name>fs.secret.key</name>\n<value>«abc»</value>",
        "<key>Password</key><string>«abc»</string>",
        "define( 'DB_PASSWORD', '«it\\'s»' );\ndefine( 'DB_HOST', 'db' );",
        "$CONFIG = array('dbpassword' => '«abc»', 'dbport' => 3306);",
        "$config['smtp_pass'] = \"«abc»\";",
        "'password' => env('DB_PASSWORD', '«abc»'),",
        "port 6379\nrequirepass «foobared»\nmasterauth \"«two words»\"",
        "[Interface]\nPrivateKey = «yAnz5TF+lXXJte14tji3zlMNq+hd2rYUIgJBgB3fBmk=»\nListenPort = 51820\n[Peer]\nPublicKey = xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg=\nPresharedKey = «abc»",
        "FROM alpine\nENV API_KEY=«abc» PORT=80\nENV DB_PASS «two words»\nARG NPM_TOKEN=\"«abc»\"\nEXPOSE 80",
        "machine example.org login me password «swordfish»",
        "db:5432:*:app:«swordfish»",
        "me:«$apr1$Sq0bLa7x$0aWqJm3nXy5uTz8vKpLdE/»",
        "//registry.example.org/:_authToken=«abc»",
        "password: |\n  «first line»\n  «second»\nport: 80",
        "- name: DB_PASSWORD\n  value: «abc»\n- name: PORT\n  value: 80",
        "secret = \"\"\"\n«one»\n«two»\"\"\"\nport = 80",
        "CREATE USER app IDENTIFIED BY '«it''s»';\nALTER ROLE app WITH PASSWORD '«abc»';",
        "spring.datasource.password=«abc»\nserver.port=8080",
        "'passwordsalt' => '«abc»',",
        "password = «<<-EOT»\n  «one»\n  «two words»\nEOT\nport = 80",
        "variable \"db_password\" {\n  type = string\n  default = \"«abc»\"\n}\ndefault = 80",
        "userPassword:: «YWJj»",
        "{default_pass, <<\"«abc»\">>}",
        "password    «abcd efgh ijkl mnop»",
        "network_key: [«171, 33, 201, 94»]",
        "smtp.login(\"me\", \"«abc»\")\nget(url, auth=('me', '«abc»'))\nauth=HTTPBasicAuth('me', '«abc»')",
    ]);
}

#[test]
fn a_table_loses_the_column_that_has_a_secret_like_heading() {
    check(&[
        "name,password,port\r\nnas,«abc»,22\r\nbox,\"«a,b»\",23\r\nthe end",
        " user | api_key \n------+--------\n me   | «abc»\n(1 row)",
        "+------+-------+\n| user | token |\n+------+-------+\n| me   | «abc» |\n+------+-------+",
        "COPY public.users (id, password, name) FROM stdin;\n1\t«abc»\tme\n\\.",
        "INSERT INTO users (at, password, name) VALUES (now(), '«a), b»', 'me'), (1, '«abc»', 'you');",
        "INSERT INTO `users` (`name`, `password`) VALUES\n('me', '«abc»'),\n('you', NULL);\n('not', 'a row')",
        "needs user, password\nfirst, second",
    ]);
}

#[test]
fn a_line_of_a_known_shape_loses_its_secret() {
    check(&[
        "tls {\n  dns cloudflare «Xk29fLq0ZtXk29fLq0Zt»\n  dns cloudflare {env.CF_API}\n}",
        "sentinel auth-pass main «swordfish»",
        "user app on >«swordfish» ~* +@all",
        "rocommunity «swordfish» 10.0.0.0/8",
        "[smtp.example.org]:587 me@example.org:«swordfish»",
        "RUN echo \"me:«swordfish»\" | chpasswd",
        "+ mc alias set local http://minio:9000 me «swordfish»",
        "rabbitmqctl add_user me «swordfish»",
        "MONITOR ups@nas 1 me «swordfish» primary",
        "htpasswd -bc users me «swordfish»",
        "jdbc:oracle:thin:«me/swordfish»@db:1521/XE",
        "GET /write?db=a&u=me&p=«swordfish» 204",
        "notifying gotify://«gotify.lan/abc»",
        "C: AUTH PLAIN «AG1lAHN3b3JkZmlzaA==»",
    ]);
}

#[test]
fn a_log_loses_what_a_program_prints_beside_a_secret_like_name() {
    check(&[
        r#"{"level":"info","password":"«abc»","port":5432}"#,
        r#"{"msg":"body {\"user\":\"me\",\"password\":\"«a\\\"b»\"}"}"#,
        r#"{"msg":"using password=«abc»","level":"info"}"#,
        r#"[{"name":"API_TOKEN","value":"«abc»"},{"value":"«def»","name":"SECRET"},{"name":"TZ","value":"UTC"}]"#,
        "login user=me password=«abc» port=5432",
        "starting with DB_PASSWORD=«hunte2» and more",
        "Server=db;Password=«abc»;Database=app",
        "> X-Api-Key: «abc»",
        "Cookie: «session=abc; theme=dark»",
        "headers map[Accept:[*/*] X-Auth-Token:«[abc»]]",
        "GET /login?next=%2F%3Fpassword%3D«abc»%26page%3D2 200",
        "body=%7B%22password%22%3A%22«abc»%22%7D",
        "{&quot;token&quot;:&quot;«abc»&quot;}",
        "{'user': 'me', 'passwd': «b'a b'»}",
        "Config { password: «Some(\"a b\")», port: 80 }",
        "mysql -uroot -p«abc» app",
        "running -p«Sw0rdfish»",
        "+ redis-cli -a «swordfish» ping",
        "sshpass -p '«a b»' ssh nas",
        "curl -u me:«abc» http://nas/",
        "RUN login --password «swordfish» --port 80",
        r#"args ["--token", "«abc»", "--port", "80"]"#,
        "Your temporary password is: «swordfish»",
        "A temporary password is generated for root@localhost: «q#Tz,9(kL»",
        "Use the following password to proceed:\n\n«0f3a9c1d7e5b4a68»\n\ndone",
        "the admin password is «Sw0rdfish». Change it.",
        "API key: «abc»",
        "app:«abc»@tcp(db:3306)/app",
    ]);
}

#[test]
fn tokens_and_hooks_go_by_their_form() {
    // Put together here, so that no scanner takes this file for a leak.
    let tail = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6";
    let tokens = [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-1-",
        "sk-ant-",
        "AIza",
        "tskey-auth-",
        "1234567890:AA",
    ];
    for text in tokens.map(|prefix| format!("got «{prefix}{tail}», going on")) {
        check(&[&text]);
    }
    check(&[
        "POST https://hooks.slack.com/«services/T0/B0/abc» failed",
        "GET https://api.telegram.org/bot«1:abc/sendMessage» failed",
        "to https://discord.com/api/webhooks/«1/abc»",
        "GET /api/push/«Xk29fLq0Zt?status=up» 200",
    ]);
}

#[test]
fn a_message_that_only_speaks_of_a_secret_stays_whole() {
    check(&[
        "FATAL: password authentication failed for user \"photos\"",
        "Access denied for user 'app'@'172.18.0.3' (using password: YES)",
        "DETAIL: Role \"app\" does not exist. Password does not match for user \"app1\".",
        "WRONGPASS invalid username-password pair or user is disabled.",
        "NOAUTH Authentication required.",
        "GET http://token-service:8080/health 503",
        "line 4: DB_PASSWORD: unbound variable",
        "\"POST /api/auth/token HTTP/1.1\" 401",
        "password: !secret mqtt_password",
        "You must specify POSTGRES_PASSWORD to a non-empty value for the superuser.",
        "DB_PASSWORD is not set",
        "failed to fetch token: dial tcp 10.0.0.1:443: connection refused",
        "open /run/secrets/db_password: no such file or directory",
        "cannot load private key: /etc/ssl/private/site.key",
        "Token expired at 2026-03-01T08:00:00Z",
        "SyntaxError: Unexpected token '<'",
        "duplicate key value violates unique constraint \"users_pkey\"",
        "o.s.s.TokenFilter : starting on port 8080",
        "token.go:45: listening on :8080",
        "password_file = /run/secrets/db\npassword_min_length = 12\nmax_tokens = 4096\ntoken_url = https://id.lan/token",
        "password = ${DB_PASSWORD}\nsecret = \"\"\ntoken: null\npassword=******",
        "proxy_pass http://app:3000;\nssl_certificate_key /etc/ssl/site.key;",
        "user=me password= host=db",
        "usage: login <user> <password> [options]",
        "docker run -p 8080:80 -p8443:443 -u 1000:1000 app; mkdir -p /data; ps -aux; find . -print",
        "Accepted password for me from 10.0.0.2 port 22 ssh2",
        "pulled task-runner-with-a-long-name-in-it and sk-learn-is-a-library-for-python",
    ]);
}

/// `N` is the name and `V` the value, which gets quotes where there is a `Q`.
#[rustfmt::skip]
const SYNTAXES: &[&str] = &[
    "N=V", "N = V", "N: V", "N:V", "N := V", "N => V", "N\t=\tV", "\"N\":Q", "\"N\" : Q", "'N' => Q", "N=Q", "N: Q",
    "[N] => V", "$c['N'] = Q;", "define('N', Q);", "<N>V</N>", "<a N=Q/>", "<a key=\"N\" value=Q/>",
    "{\"name\": \"N\", \"value\": Q}", "--N V", "--N=V", "--N Q", "export N=Q", "N:\n  Q",
];

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "password", "PASSWORD", "DB_PASSWORD", "PGPASSWORD", "db.passwd", "smtp_pass", "adminPwd", "secret", "client_secret",
    "SECRET_KEY_BASE", "token", "accessToken", "X-Auth-Token", "api_key", "ApiKey", "apikey", "PrivateKey", "APP_KEY",
    "passphrase", "credentials",
];

/// The text around a setting, and whether that is a JSON string.
#[rustfmt::skip]
const PLACES: &[(&str, &str, bool)] = &[
    ("", "", false), ("    ", "\r\nport = 5432", false), ("# ", "", false), ("12:00:01 INFO loaded ", "", false),
    ("é東京 level=info ", " port=5432", false), ("config(", ") port=5432", false), ("a=1, ", ", port=5432", false),
    ("the token is fine; ", "", false), ("{\"msg\":\"", "\",\"port\":5432}", true),
];

#[test]
fn a_planted_secret_goes_in_any_syntax_quoting_and_place() {
    // No name or syntax holds a `§` or a `q`, so each one that is left is a piece of the secret.
    let bare = text_of(
        &[
            "q", "Q", "7", "§", "!", "#", "$", "%", "*", "+", "/", "-", "_", ".", "@", "&", "=",
            "~",
        ],
        0..12,
    );
    let quoted = text_of(
        &[
            "q", "§", " ", "\"", "'", "\\", ",", ";", ")", "}", ":", "=", "#", "<",
        ],
        0..8,
    );
    let quote = select(&["\"", "'", "`"]);
    let inputs = (
        select(SYNTAXES),
        select(NAMES),
        select(PLACES),
        bare,
        quoted,
        quote,
    )
        .prop_map(
            |(syntax, name, (before, after, is_json), bare, quoted, quote)| {
                let escaped = quoted
                    .replace('\\', "\\\\")
                    .replace(quote, &format!("\\{quote}"));
                let setting: String = (syntax.chars())
                    .map(|c| match c {
                        'N' => name.to_owned(),
                        'V' => format!("§{bare}§"),
                        'Q' => format!("{quote}§{escaped}§{quote}"),
                        c => c.into(),
                    })
                    .collect();
                let in_json = serde_json::to_string(&setting).unwrap();
                let setting = if is_json {
                    &in_json[1..in_json.len() - 1]
                } else {
                    &setting
                };
                (format!("{before}{setting}{after}"), after.contains("5432"))
            },
        );
    fuzz(5_000, inputs, |(text, has_port)| {
        for shown in [
            Known::default().scrubber().text(&text).into_owned(),
            as_log(&text),
        ] {
            assert!(!shown.contains(['§', 'q', 'Q']), "{text:?} gave {shown:?}");
            assert_eq!(shown.contains("5432"), has_port, "{text:?} gave {shown:?}");
        }
    });
}

#[test]
fn any_text_can_be_scrubbed() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "password", "key", "Cookie", "name", "value", "-p", "-u", "mysql", "is", "=", ":", " ", "\n", "\"", "'", "\\", "<", ">",
        "/", "[", "]", "{", "}", "(", ",", "%22", "“", "”", "é", "東", "a", "7", "|", "$", "ghp_", ":AA", "@tcp(", "- ",
        ")", "\t", "values", "<<", "login", "user", "echo", "chpasswd",
    ];
    fuzz(5_000, text_of(PIECES, 0..16), |text| {
        let shown = Known::default().scrubber().text(&text).into_owned();
        let rest = shown
            .split(arcane_secrets::MASK)
            .try_fold(&*text, |rest, part| {
                Some(&rest[rest.find(part)? + part.len()..])
            });
        assert!(rest.is_some(), "{text:?} gave {shown:?}");
    });
}

use super::*;

const REFUSED: &str = r#"FATAL: password authentication failed for user "app""#;

fn client(password: &str) -> Service {
    service("web").env(&[
        ("DB_HOST", "db"),
        ("SMTP_PASSWORD", "CANARY-mail"),
        ("DB_PASSWORD", password),
    ])
}

#[test]
fn passwords_that_differ_are_named_and_not_shown() {
    let services = [
        client("CANARY-wrong").crashing(REFUSED),
        postgres().erring(REFUSED),
    ];
    Scene::of(services).finds(
        Kind::PasswordsDiffer,
        Certain,
        &["DB_PASSWORD of app-web-1", "POSTGRES_PASSWORD of app-db-1"],
    );
}

#[test]
fn equal_passwords_mean_that_the_database_has_kept_an_older_one() {
    let db = postgres().logged(3_000, "Skipping initialization");
    Scene::of([client("CANARY-right").crashing(REFUSED), db]).finds(
        Kind::OldPassword,
        Certain,
        &["volume app_db"],
    );
}

#[test]
fn a_password_in_a_url_is_compared_decoded() {
    let web = |url: &str| {
        service("web")
            .env(&[("DATABASE_URL", url)])
            .crashing(REFUSED)
    };
    Scene::of([web("postgres://app:CANARY%2Dright@db/app"), postgres()]).finds(
        Kind::OldPassword,
        Likely,
        &["DATABASE_URL"],
    );
    Scene::of([web("postgres://app:CANARY-wrong@db/app"), postgres()]).finds(
        Kind::PasswordsDiffer,
        Certain,
        &["DATABASE_URL"],
    );
}

#[test]
fn a_client_that_keeps_quiet_is_known_by_the_servers_log() {
    Scene::of([client("CANARY-wrong"), postgres().erring(REFUSED)]).finds(
        Kind::PasswordsDiffer,
        Certain,
        &[],
    );
    Scene::of([service("web"), postgres().erring(REFUSED)]).finds_nothing();
    Scene::of([client("CANARY-right"), postgres().logged(60, REFUSED)]).finds_nothing();
}

#[test]
fn another_user_or_database_is_no_matter_of_passwords() {
    let web = client("CANARY-right").env(&[("DB_USER", "admin"), ("DB_NAME", "shop")]);
    let scene = |line: &str| Scene::of([web.clone().crashing(line), postgres()]);
    scene(&REFUSED.replace("app", "admin")).finds(
        Kind::WrongAccount,
        Likely,
        &["DB_USER", "POSTGRES_USER"],
    );
    scene(r#"FATAL: database "shop" does not exist"#).finds(
        Kind::WrongAccount,
        Likely,
        &["DB_NAME"],
    );
}

#[test]
fn mariadb_is_judged_by_the_account_that_was_refused() {
    let settings = [
        ("MARIADB_USER", "app"),
        ("MARIADB_PASSWORD", "CANARY-right"),
        ("MARIADB_ROOT_PASSWORD", "CANARY-root"),
    ];
    let web = client("CANARY-right")
        .erring("ERROR 1045: Access denied for user 'root'@'10.0.0.2' (using password: YES)");
    Scene::of([web, service("db").image("mariadb:11").env(&settings)]).finds(
        Kind::PasswordsDiffer,
        Certain,
        &["MARIADB_ROOT_PASSWORD"],
    );
}

#[test]
fn redis_has_its_password_in_its_command() {
    let cache = service("cache")
        .image("redis:7")
        .command("redis-server --requirepass CANARY-right");
    let web = |line: &str| {
        service("web")
            .env(&[("REDIS_PASSWORD", "CANARY-wrong")])
            .erring(line)
    };
    Scene::of([web("NOAUTH Authentication required."), cache.clone()]).finds(
        Kind::NoPassword,
        Certain,
        &["the command of app-cache-1"],
    );
    Scene::of([web("WRONGPASS invalid username-password pair"), cache]).finds(
        Kind::PasswordsDiffer,
        Certain,
        &["REDIS_PASSWORD"],
    );
}

#[test]
fn a_wrong_password_is_not_taken_for_none_when_redis_says_both() {
    let cache = service("cache")
        .image("redis:7")
        .command("redis-server --requirepass CANARY-right");
    let web = service("web")
        .command("redis-cli -a CANARY-wrong ping")
        .erring("AUTH failed: WRONGPASS");
    Scene::of([web.logged(1, "NOAUTH Authentication required."), cache]).finds(
        Kind::PasswordsDiffer,
        Certain,
        &[],
    );
}

#[test]
fn a_password_that_cannot_be_read_is_not_guessed_at() {
    let db = service("db").image("postgres:16").env(&[
        ("POSTGRES_USER", "app"),
        ("POSTGRES_PASSWORD_FILE", "/run/secrets/db"),
    ]);
    Scene::of([client("CANARY-any").crashing(REFUSED), db]).finds(
        Kind::LoginRefused,
        Possible,
        &[],
    );
}

#[test]
fn a_dollar_sign_in_a_password_is_traced_without_showing_what_follows_it() {
    let compose = "services: {web: {environment: {DB_PASSWORD: '${PASSWORD}'}}}";
    let scene = Scene::of([client("pass").crashing(REFUSED), postgres()])
        .files(compose, "PASSWORD=pass$CANARY\n");
    scene.finds(
        Kind::PasswordsDiffer,
        Certain,
        &["PASSWORD in .env holds a $", "single quotes"],
    );
}

//! A login in the place of a key. Arcane allows five logins and five refreshes a minute.

use arcane_demo::{Demo, MFA_USERNAME, PASSWORD, USERNAME};
use arcane_harness::{Client, Stub};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::answers::problem;
use crate::support::{demo, program, with};
use crate::{assert_recovers, html, read, write};

async fn logged_in_as(username: &str, password: &str) -> (Demo, Stub, Client) {
    let demo = demo().await;
    let stub = Stub::start(demo.url()).await;
    let settings = [
        ("ARCANE_URL", stub.url()),
        ("ARCANE_USERNAME", username),
        ("ARCANE_PASSWORD", password),
    ];
    let client = with(program(), &settings).start().await;
    (demo, stub, client)
}

fn logins_and_refreshes(stub: &Stub) -> (usize, usize) {
    (stub.count("/auth/login"), stub.count("/auth/refresh"))
}

#[tokio::test]
async fn fifty_calls_at_once_share_one_login_and_one_refresh() {
    let (demo, stub, client) = logged_in_as(USERNAME, PASSWORD).await;
    for refreshes in 0..2 {
        for result in join_all((0..50).map(|_| client.act("environment.list", json!({})))).await {
            result.value();
        }
        assert_eq!(logins_and_refreshes(&stub), (1, refreshes));
        demo.expire_tokens();
    }
}

#[tokio::test]
async fn a_write_with_an_expired_token_is_done_with_the_new_one() {
    let (demo, stub, client) = logged_in_as(USERNAME, PASSWORD).await;
    read(&client).await.value();
    demo.expire_tokens();
    assert_eq!(write(&client).await.value()["name"], "fresh");
    assert_eq!(logins_and_refreshes(&stub), (1, 1));
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_never_shown() {
    let (_demo, stub, client) = logged_in_as(USERNAME, "CANARY-wrong").await;
    for result in join_all((0..20).map(|_| read(&client))).await {
        result.fails_with(&["login failed", "Invalid username or password"]);
    }
    assert_eq!(logins_and_refreshes(&stub), (1, 0));
    assert!(!client.finish().await.1.contains("CANARY"));
}

#[tokio::test]
async fn an_account_with_mfa_is_told_to_use_a_key() {
    let (_demo, stub, client) = logged_in_as(MFA_USERNAME, PASSWORD).await;
    for result in join_all((0..3).map(|_| read(&client))).await {
        result.fails_with(&["MFA", "ARCANE_API_KEY"]);
    }
    assert_eq!(logins_and_refreshes(&stub), (1, 0));
}

#[tokio::test]
async fn a_wrong_current_password_is_not_taken_for_an_expired_token() {
    let (_demo, stub, client) = logged_in_as(USERNAME, PASSWORD).await;
    stub.on(
        "/auth/password",
        problem(401, "Current password is incorrect"),
    );
    for _ in 0..3 {
        let passwords =
            json!({"currentPassword": "not-this-one", "newPassword": "a-much-better-one"});
        let result = client.confirm("account.change_password", passwords).await;
        assert!(
            !result
                .fails_with(&["password is incorrect"])
                .text()
                .contains("ARCANE_API_KEY")
        );
    }
    assert_eq!(
        (stub.count("/auth/password"), logins_and_refreshes(&stub)),
        (3, (1, 0))
    );
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_401_that_no_token_cures_costs_one_refresh() {
    let (_demo, stub, client) = logged_in_as(USERNAME, PASSWORD).await;
    stub.on("/containers", problem(401, "invalid agent token"));
    for _ in 0..6 {
        read(&client).await.fails_with(&["invalid agent token"]);
    }
    assert_eq!(logins_and_refreshes(&stub), (1, 1));
    assert_recovers(&stub, &client).await;
}

#[tokio::test]
async fn a_refresh_that_meets_a_restart_keeps_its_token() {
    let (demo, stub, client) = logged_in_as(USERNAME, PASSWORD).await;
    read(&client).await.value();
    demo.expire_tokens();
    stub.on("/auth/refresh", html(502));
    read(&client).await.fails_with(&["502"]);
    assert_recovers(&stub, &client).await;
    assert_eq!(stub.count("/auth/login"), 1);
}

//! Signing in: the metadata, the check of a token, and what Arcane gives for it.

use arcane_demo::{API_KEY, Demo};
use arcane_harness::{Act, Ending, Era, Gate, Stub, ToolResult};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::join_all;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::client::{Caller, LEGACY, Server, answered, assert_refused, status, stop_web, stubbed};
use crate::issuer::{Issuer, PUBLIC_URL, RESOURCE, sign};
use crate::support::answers::problem;
use crate::support::{eventually, running_id, writes};

const EXCHANGE: &str = "/auth/federated/token";
const METADATA: &str = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp";

struct Setup {
    demo: Demo,
    arcane: Stub,
    issuer: Issuer,
    server: Server,
}

impl Setup {
    async fn new(settings: &[(&str, &str)]) -> Self {
        Self::with(Issuer::start().await, settings).await
    }

    async fn with(issuer: Issuer, settings: &[(&str, &str)]) -> Self {
        let oauth = [
            ("ARCANE_MCP_OAUTH_ISSUER", issuer.0.url()),
            ("ARCANE_MCP_PUBLIC_URL", PUBLIC_URL),
        ];
        let (demo, arcane, server) = stubbed(&[&oauth, settings].concat()).await;
        Self {
            demo,
            arcane,
            issuer,
            server,
        }
    }

    fn bearing(&self, token: &str) -> Caller {
        self.server
            .stranger(Era::Modern)
            .with("Authorization", &format!("Bearer {token}"))
    }

    fn signed_in(&self, subject: &str) -> Caller {
        self.bearing(&self.issuer.token(subject))
    }

    fn token_with(&self, claim: &str, value: impl Into<Value>) -> String {
        let mut claims = self.issuer.claims("admin");
        claims[claim] = value.into();
        claims
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        sign(1, &claims)
    }
}

async fn challenge(caller: &Caller) -> String {
    let response = caller.listing().send().await.unwrap();
    assert_eq!(response.status(), 401);
    response.headers()["www-authenticate"]
        .to_str()
        .unwrap()
        .to_owned()
}

fn short_lived() -> Act {
    Act::Edit(|reply| reply["expires_in"] = 2.into())
}

#[tokio::test]
async fn a_stranger_is_told_where_to_sign_in() {
    let setup = Setup::new(&[("ARCANE_MCP_OAUTH_SCOPES", "openid, arcane")]).await;
    let stranger = setup
        .server
        .stranger(Era::Modern)
        .with("Host", "mcp.example.com");
    assert_eq!(
        challenge(&stranger).await,
        format!(
            r#"Bearer realm="arcane-mcp", resource_metadata="{METADATA}", scope="openid arcane""#
        )
    );
    for ending in ["", "/mcp"] {
        let url = format!(
            "http://{}/.well-known/oauth-protected-resource{ending}",
            setup.server.address()
        );
        let body = stranger
            .http
            .get(url)
            .send()
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap();
        let metadata: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(metadata["resource"], RESOURCE);
        assert_eq!(
            metadata["authorization_servers"],
            json!([setup.issuer.0.url()])
        );
        assert_eq!(metadata["scopes_supported"], json!(["openid", "arcane"]));
    }
}

#[tokio::test]
async fn a_token_is_traded_once_and_goes_nowhere_else() {
    let setup = Setup::new(&[("ARCANE_MCP_LOG_LEVEL", "trace")]).await;
    let token = setup.issuer.token("admin");
    let caller = setup.bearing(&token);
    for result in join_all((0..10).map(|_| caller.act("project.list", json!({})))).await {
        assert!(result.text().contains("blog"), "{}", result.text());
    }
    assert_eq!(setup.arcane.count(EXCHANGE), 1);
    let sent = setup.arcane.requests();
    assert!(
        sent.iter()
            .all(|request| !format!("{} {:?}", request.target, request.headers).contains(&token))
    );

    let signed_in = setup.server.logged("subject").await;
    assert_eq!(signed_in["subject"], "admin");
    assert_eq!(
        setup.server.logged("msg").await["keyFingerprint"],
        signed_in["keyFingerprint"]
    );
    assert!(!setup.server.process.stderr().contains(&token));
}

#[tokio::test]
async fn a_flawed_token_lets_nobody_in_and_costs_arcane_nothing() {
    let setup = Setup::new(&[]).await;
    let (now, claims) = (get_current_timestamp(), setup.issuer.claims("admin"));
    let encode = |value: &Value| URL_SAFE_NO_PAD.encode(value.to_string());
    let viewers = setup.issuer.token("viewer");
    let parts: Vec<&str> = viewers.split('.').collect();
    let shared_secret = EncodingKey::from_secret(b"a secret that anyone could choose").unwrap();
    for (token, phrase) in [
        (
            setup.token_with("aud", "https://other.example.com/mcp"),
            "audience",
        ),
        (setup.token_with("aud", json!([])), "audience"),
        (setup.token_with("aud", ()), "lacks"),
        (
            setup.token_with("iss", "https://other.example.com"),
            "issuer is not",
        ),
        (setup.token_with("exp", now - 1), "expired"),
        (setup.token_with("exp", now - 3_600), "expired"),
        (setup.token_with("exp", ()), "lacks"),
        (setup.token_with("nbf", now + 3_600), "not valid yet"),
        (setup.token_with("sub", ""), "no subject"),
        (setup.token_with("typ", "ID"), "an ID token"),
        (setup.token_with("at_hash", "x"), "an ID token"),
        (sign(2, &claims), "None of the issuer's keys"),
        (
            format!("{}.{}.{}", parts[0], encode(&claims), parts[2]),
            "None of the issuer's keys",
        ),
        (
            format!("{}.{}.", encode(&json!({"alg": "none"})), encode(&claims)),
            "not a JWT",
        ),
        (
            jsonwebtoken::encode(&Header::default(), &claims, &shared_secret).unwrap(),
            "not a JWT",
        ),
        ("opaque".to_owned(), "not a JWT"),
    ] {
        let caller = setup.bearing(&token);
        assert_refused(caller.listing(), 401, phrase).await;
        assert!(
            challenge(&caller)
                .await
                .ends_with(r#"error="invalid_token""#)
        );
    }
    assert!(setup.arcane.requests().is_empty());
}

#[tokio::test]
async fn the_audience_may_be_one_of_several_or_the_operators_own() {
    let setup = Setup::new(&[]).await;
    let token = setup.token_with("aud", json!(["account", RESOURCE]));
    assert_eq!(status(setup.bearing(&token).listing()).await, 200);

    let setup = Setup::new(&[("ARCANE_MCP_OAUTH_AUDIENCE", "arcane")]).await;
    assert_eq!(
        status(setup.bearing(&setup.token_with("aud", "arcane")).listing()).await,
        200
    );
    assert_eq!(status(setup.signed_in("admin").listing()).await, 401);
}

#[tokio::test]
async fn a_token_that_was_let_in_still_expires() {
    let setup = Setup::new(&[]).await;
    let mut seconds = 0;
    let caller = loop {
        // A slow machine needs a longer life to get in at all.
        seconds += 2;
        let caller = setup.bearing(&setup.token_with("exp", get_current_timestamp() + seconds));
        if status(caller.listing()).await == 200 || seconds > 20 {
            break caller;
        }
    };
    assert_eq!(setup.arcane.count(EXCHANGE), 1);
    eventually(async || status(caller.listing()).await == 401).await;
}

#[tokio::test]
async fn a_new_key_of_the_issuers_works_at_once_and_a_withdrawn_one_stops() {
    let setup = Setup::new(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "50ms")]).await;
    let old = setup.signed_in("admin");
    assert_eq!(status(old.listing()).await, 200);
    setup.issuer.publish(&[2]);
    let new = setup.bearing(&sign(2, &setup.issuer.claims("admin")));
    assert_eq!(status(new.listing()).await, 200);
    eventually(async || status(old.listing()).await == 401).await;
}

#[tokio::test]
async fn while_the_issuer_is_down_no_token_gets_in_and_keys_do() {
    let issuer = Issuer::start().await;
    issuer.0.set_rule(|_| Act::Raw(Vec::new(), Ending::Reset));
    let setup = Setup::with(issuer, &[]).await;
    let caller = setup.signed_in("admin");
    assert_refused(caller.listing(), 503, "issuer").await;
    assert_eq!(setup.arcane.count(EXCHANGE), 0);
    for by_key in [
        setup.server.modern(API_KEY),
        setup.bearing(API_KEY),
        caller.with("X-API-Key", API_KEY),
    ] {
        assert!(!by_key.act("project.list", json!({})).await.is_error());
    }

    setup.issuer.publish(&[1]);
    assert_eq!(status(caller.listing()).await, 200);
}

#[tokio::test]
async fn while_arcane_cannot_trade_nobody_new_gets_in_and_the_token_stays_good() {
    let setup = Setup::new(&[]).await;
    let caller = setup.signed_in("admin");
    setup
        .arcane
        .on(EXCHANGE, Act::reply(502, &[], "Bad Gateway"));
    assert_refused(caller.listing(), 503, "could not be traded").await;
    setup.arcane.on(
        EXCHANGE,
        Act::json(429, &json!({"error": "rate limit exceeded"})),
    );
    assert_refused(caller.listing(), 429, "limiting").await;
    setup.arcane.set_rule(|_| Act::Forward);
    assert_eq!(status(caller.listing()).await, 200);
}

#[tokio::test]
async fn someone_with_no_role_does_not_use_up_the_trades() {
    let setup = Setup::new(&[]).await;
    for _ in 0..3 {
        let caller = setup.signed_in("stranger");
        for _ in 0..2 {
            assert_refused(caller.listing(), 401, "federated credential").await;
        }
    }
    assert_refused(
        setup.signed_in("stranger").listing(),
        429,
        "federated credential",
    )
    .await;
    assert_eq!(setup.arcane.count(EXCHANGE), 3);
    assert_eq!(status(setup.signed_in("admin").listing()).await, 200);
}

#[tokio::test]
async fn each_person_has_their_own_role_and_sessions() {
    let setup = Setup::new(&[]).await;
    let bearer = |subject| format!("Bearer {}", setup.issuer.token(subject));
    let admin = setup
        .server
        .stranger(LEGACY)
        .with("Authorization", &bearer("admin"))
        .greet()
        .await;
    assert_eq!(
        status(admin.with("Authorization", &bearer("viewer")).listing()).await,
        404
    );

    let web = json!({"containerId": "web"});
    setup
        .signed_in("viewer")
        .act("container.restart", web.clone())
        .await
        .failure("permission");
    assert!(!admin.act("container.restart", web).await.is_error());
}

#[tokio::test]
async fn each_token_of_one_person_keeps_the_role_that_it_was_given() {
    let setup = Setup::new(&[]).await;
    let callers = [setup.signed_in("admin"), setup.signed_in("admin")];
    for caller in callers.iter().chain(&callers) {
        caller.act("project.list", json!({})).await.value();
    }
    let lists = setup
        .arcane
        .requests()
        .into_iter()
        .filter(|request| request.path().ends_with("/projects"));
    let sent: Vec<String> = lists
        .map(|request| request.header("authorization").unwrap().to_owned())
        .collect();
    assert!(sent[0] != sent[1] && sent[..2] == sent[2..]);
}

#[tokio::test]
async fn a_session_and_a_question_outlive_a_refresh() {
    let setup = Setup::new(&[]).await;
    let bearer = || format!("Bearer {}", setup.issuer.token("admin"));
    let legacy = setup
        .server
        .stranger(LEGACY)
        .with("Authorization", &bearer())
        .greet()
        .await;
    assert_eq!(
        status(legacy.with("Authorization", &bearer()).listing()).await,
        200
    );

    let question = setup
        .signed_in("admin")
        .showing_forms()
        .request("tools/call", stop_web())
        .await;
    let repeat = answered(stop_web(), &question);
    let of_another = setup
        .signed_in("other")
        .showing_forms()
        .request("tools/call", repeat.clone())
        .await;
    assert_eq!(of_another["resultType"], "input_required");
    ToolResult(
        setup
            .signed_in("admin")
            .showing_forms()
            .request("tools/call", repeat)
            .await,
    )
    .value();
    assert!(writes(&setup.demo).contains(&"stop-container".to_owned()));
}

#[tokio::test]
async fn a_refresh_does_not_renew_the_rate_limit() {
    let setup = Setup::new(&[("ARCANE_MCP_RATE_LIMIT", "1")]).await;
    let calls_until_refused = async |caller: Caller| {
        let mut calls = 0;
        while caller.act("none", json!({})).await.0["structuredContent"]["fault"] != "rate_limited"
        {
            calls += 1;
        }
        calls
    };
    assert!(calls_until_refused(setup.signed_in("admin")).await >= 200);
    assert!(calls_until_refused(setup.signed_in("admin")).await < 100);
}

#[tokio::test]
async fn an_upgrade_goes_on_with_the_token_of_a_refresh() {
    let setup = Setup::new(&[("ARCANE_MCP_WAIT", "50ms")]).await;
    let pulling = Gate::default();
    let (held, mut is_first) = (pulling.clone(), true);
    setup.arcane.set_rule(move |request| match request.path() {
        path if path.ends_with(EXCHANGE) && std::mem::take(&mut is_first) => short_lived(),
        path if path.ends_with("/pull") => held.before(Act::Forward),
        _ => Act::Forward,
    });
    let before = setup.signed_in("admin");
    let mut result = before
        .act(
            "project.upgrade",
            json!({"projectId": "shop", "verifySeconds": 1, "confirm": true}),
        )
        .await;
    eventually(async || status(before.listing()).await == 401).await;
    assert!(challenge(&before).await.contains("invalid_token"));

    // The same person's sign-in to another client may have another role, and must not be taken.
    let elsewhere = setup.bearing(&setup.token_with("client_id", "other"));
    assert_eq!(status(elsewhere.listing()).await, 200);
    let after = setup.signed_in("admin");
    after.act("user.list", json!({})).await;
    pulling.open();
    while let Some(id) = running_id(&result) {
        result = after.act("activity.wait", id).await;
    }
    assert!(
        result.value().to_string().contains("upgraded"),
        "{}",
        result.text()
    );

    let bearer_of = |ending: &str| {
        let request = setup
            .arcane
            .requests()
            .into_iter()
            .rfind(|request| request.path().ends_with(ending));
        request.unwrap().header("authorization").unwrap().to_owned()
    };
    assert_eq!(bearer_of("/up"), bearer_of("/users"));
}

#[tokio::test]
async fn a_sign_in_that_arcane_has_withdrawn_ends() {
    let setup = Setup::new(&[("ARCANE_MCP_HTTP_KEY_RECHECK", "50ms")]).await;
    let caller = setup.signed_in("admin");
    assert_eq!(status(caller.listing()).await, 200);
    setup
        .arcane
        .on("/auth/me", problem(401, "Unauthorized: session revoked"));
    eventually(async || status(caller.listing()).await == 401).await;
    assert_refused(caller.listing(), 401, "no longer accepts").await;
}

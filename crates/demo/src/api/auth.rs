//! Keys, logins and permissions.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Answer, Call, Fault, PUBLIC, SIGNED_IN, data, proxy_fault};
use crate::host::digest;
use crate::json::with;
use crate::world::{Sessions, World};
use crate::{API_KEY, MFA_USERNAME, NARROW_KEY, PASSWORD, USERNAME};

const LOGINS_A_MINUTE: usize = 5;

/// A bad key is refused even beside a good token.
pub fn authorize(world: &World, call: &Call, permission: &str) -> Result<(), Fault> {
    let token = call
        .authorization
        .as_deref()
        .and_then(|header| header.strip_prefix("Bearer "));
    match call.api_key.as_deref() {
        _ if permission == PUBLIC => Ok(()),
        Some(API_KEY) => Ok(()),
        Some(NARROW_KEY) if call.is_on_host && call.path("id") != "0" => Err(proxy_fault(
            403,
            "You don't have permission to perform this action on this environment",
        )),
        Some(NARROW_KEY) if [SIGNED_IN, "containers:list"].contains(&permission) => Ok(()),
        Some(NARROW_KEY) => Err(Fault::problem(
            403,
            format!("permission denied: {permission}"),
        )),
        Some(_) => Err(Fault::problem(401, "Unauthorized: invalid API key")),
        None if token.is_some_and(|token| world.sessions.access_tokens.contains(token)) => Ok(()),
        None => token
            .and_then(|token| world.sessions.federation.authorize(token, permission))
            .unwrap_or_else(|| {
                Err(Fault::problem(
                    401,
                    "Unauthorized: valid authentication required",
                ))
            }),
    }
}

pub fn login(world: &mut World, call: &Call) -> Answer {
    let recent = &mut world.sessions.recent_logins;
    recent.retain(|login| login.elapsed() < Duration::from_secs(60));
    if recent.len() >= LOGINS_A_MINUTE {
        return Err(Fault::Bare(429, json!({ "error": "rate limit exceeded" })));
    }
    recent.push(Instant::now());
    match (
        call.body["username"].as_str(),
        call.body["password"].as_str(),
    ) {
        (Some(USERNAME), Some(PASSWORD)) => data(with(
            issue(&mut world.sessions),
            json!({ "success": true, "status": "authenticated", "user": user() }),
        )),
        (Some(MFA_USERNAME), Some(PASSWORD)) => {
            let expiry = (Timestamp::now() + SignedDuration::from_mins(5)).to_string();
            let challenge = json!({ "transactionId": digest(&expiry), "method": "passkey", "options": {}, "expiresAt": expiry });
            data(json!({ "success": true, "status": "mfa_required", "mfa": challenge }))
        }
        _ => Err(Fault::problem(401, "Invalid username or password")),
    }
}

/// A refresh token works once.
pub fn refresh(world: &mut World, call: &Call) -> Answer {
    if !world
        .sessions
        .refresh_tokens
        .remove(&call.field::<String>("refreshToken"))
    {
        return Err(Fault::problem(401, "Invalid or expired refresh token"));
    }
    data(issue(&mut world.sessions))
}

/// The key's owner, whatever the key itself may do.
pub fn current_user(_: &mut World, _: &Call) -> Answer {
    data(user())
}

fn issue(sessions: &mut Sessions) -> Value {
    sessions.issued += 1;
    let [token, refresh_token] =
        ["access", "refresh"].map(|kind| digest(format!("{kind} {}", sessions.issued)));
    sessions.access_tokens.insert(token.clone());
    sessions.refresh_tokens.insert(refresh_token.clone());
    let expiry = Timestamp::now() + SignedDuration::from_hours(24);
    json!({ "token": token, "refreshToken": refresh_token, "expiresAt": expiry.to_string() })
}

fn user() -> Value {
    json!({
        "id": "0d3b6a1e-52c7-4f08-8b19-e4a7c5d2f630", "username": USERNAME, "displayName": "Demo Admin",
        "roleAssignments": [{ "roleId": "role_admin", "source": "manual" }], "permissionsByEnv": { "global": ["*"] },
        "isGlobalAdmin": true, "canDelete": false, "requiresPasswordChange": false, "preferences": {}, "timeFormat": "auto",
    })
}

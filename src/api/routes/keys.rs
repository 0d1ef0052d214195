//! Access keys.

use axum::Json;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::Idempotency;
use crate::api::access::{Admin, Caller, Unscoped, Viewer};
use crate::api::extract::{Body, RequestKey};
use crate::api::wire::{Access, Key, KeyList, NewKey};
use crate::api::{App, Reply};

/// Make an access key
///
/// The secret is stored nowhere, so a repeat with the same Idempotency-Key gives the same key a new one.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", params(Idempotency), request_body = NewKey,
    responses((status = CREATED, description = "The key, with its secret.", body = Key)))]
pub async fn create_key(
    State(app): State<App>,
    Unscoped(caller): Unscoped<Admin>,
    request_key: RequestKey,
    Body(new): Body<NewKey>,
) -> Reply<impl IntoResponse> {
    let request_key = request_key.of(&caller);
    let (key, secret) = app.keys.create(new.name, new.role, new.experiment.as_deref(), request_key.as_deref()).await?;
    Ok((StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], Json(Key { secret: Some(secret), ..key.into() })))
}

/// List access keys
#[utoipa::path(get, path = "/v1/keys", tag = "keys",
    responses((status = OK, description = "The keys, without their secrets.", body = KeyList)))]
pub async fn list_keys(State(app): State<App>, _: Unscoped<Admin>) -> Reply<Json<KeyList>> {
    Ok(Json(KeyList { items: app.keys.list().await?.into_iter().map(Key::from).collect(), next: None }))
}

/// Revoke an access key
///
/// Takes a second, after which no replica accepts the key.
#[utoipa::path(delete, path = "/v1/keys/{key}", tag = "keys",
    responses((status = NO_CONTENT, description = "It is revoked.")))]
pub async fn revoke_key(
    State(app): State<App>,
    _: Unscoped<Admin>,
    path: Result<RawPathParams, RawPathParamsRejection>,
) -> Reply<StatusCode> {
    app.keys.revoke(path.iter().flatten().next().map_or("", |(_, id)| id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Find out what the caller may do
#[utoipa::path(get, path = "/v1/access", tag = "keys",
    responses((status = OK, description = "The caller's role.", body = Access)))]
pub async fn get_access(caller: Caller<Viewer>) -> Json<Access> {
    let [experiment, key] = [caller.only, caller.key].map(|id| id.map(|id| id.to_string()));
    Json(Access { role: caller.role, experiment, key })
}

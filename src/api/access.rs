//! Who may call what. A handler gets at data only through these extractors, which name the role that it needs.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};

use super::extract::{path_part, path_text};
use super::{App, Problem, Reply};
use crate::domain::{Id, Role};
use crate::service::{Error, Experiment};

/// A marker type for the lowest role that may call a route.
pub trait RequiredRole: Send {
    const ROLE: Role;
}

macro_rules! roles {
    ($($role:ident),*) => {$(
        pub struct $role;

        impl RequiredRole for $role {
            const ROLE: Role = Role::$role;
        }
    )*};
}

roles!(Viewer, Oracle, Controller, Admin);

/// A caller with at least the role `N`. Its key may be limited to one experiment, which is then `only`.
pub struct Caller<N> {
    /// The id of its key, if it has one.
    pub key: Option<Id>,
    pub role: Role,
    pub only: Option<Id>,
    required: PhantomData<N>,
}

impl<N: RequiredRole> FromRequestParts<App> for Caller<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let unauthorised = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let Some(header) = parts.headers.get(header::AUTHORIZATION) else {
            if app.requires_keys {
                return Err(unauthorised("send a key as `Authorization: Bearer KEY`; `medusa keys create` makes one"));
            }
            return Ok(Self { key: None, role: Role::Admin, only: None, required: PhantomData });
        };
        let words = header.to_str().ok().and_then(|text| text.split_once(' '));
        let secret = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
        let secret = secret.ok_or_else(|| unauthorised("the Authorization header must read `Bearer KEY`"))?;
        let key =
            app.keys.check(secret).await?.ok_or_else(|| unauthorised("the key is unknown, or has been revoked"))?;
        if key.role < N::ROLE {
            let detail = format!("this call needs the role {:?}, and the key has the role {:?}", N::ROLE, key.role);
            return Err(Problem::new(StatusCode::FORBIDDEN, detail.to_lowercase()));
        }
        Ok(Self { key: Some(key.id), role: key.role, only: key.experiment, required: PhantomData })
    }
}

impl<N> Caller<N> {
    /// Refuses a key that is limited to an experiment other than `wanted`.
    pub fn check(&self, wanted: Option<Id>) -> Reply<()> {
        match self.only.filter(|&only| Some(only) != wanted) {
            Some(only) => Err(Problem::new(StatusCode::FORBIDDEN, format!("the key is for experiment {only} only"))),
            None => Ok(()),
        }
    }
}

/// A caller whose key is not limited to one experiment.
pub struct Unscoped<N>(pub Caller<N>);

impl<N: RequiredRole> FromRequestParts<App> for Unscoped<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        caller.check(None).map(|()| Self(caller))
    }
}

/// The path's `{id}`, for a caller who may use that experiment. It need not exist.
pub struct Permitted<N>(pub Id, pub PhantomData<N>);

impl<N: RequiredRole> FromRequestParts<App> for Permitted<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let caller = Caller::<N>::from_request_parts(parts, app).await?;
        let text = path_part(parts, "id").await?;
        let id = text.parse().ok();
        caller.check(id)?;
        Ok(Self(id.ok_or_else(|| Error::no_experiment(text))?, PhantomData))
    }
}

/// The experiment that the path names, with its model in memory.
pub struct Opened<N>(pub Arc<Experiment>, pub PhantomData<N>);

impl<N: RequiredRole> FromRequestParts<App> for Opened<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let Permitted::<N>(id, _) = Permitted::from_request_parts(parts, app).await?;
        Ok(Self(app.service.experiment(id).await?, PhantomData))
    }
}

/// The experiment that the path names, and the episode id in the path.
pub struct InEpisode<N>(pub Arc<Experiment>, pub String, pub PhantomData<N>);

impl<N: RequiredRole> FromRequestParts<App> for InEpisode<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let Opened::<N>(experiment, _) = Opened::from_request_parts(parts, app).await?;
        Ok(Self(experiment, path_text(parts, "episode").await?, PhantomData))
    }
}

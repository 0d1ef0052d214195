//! Medusa learns the transition and sensor probabilities of a POMDP while acting in it.
//!
//! Modules are layers, and each imports only from those listed after it: `cli`, `web`, `api`,
//! `service`, `store`, `domain`, `study`, `format`, `learn`, `solve`, `pomdp`. From `domain` down, all is
//! synchronous and knows no network or database.

#[cfg(feature = "cli")]
pub mod cli;

#[cfg(feature = "cli")]
pub mod web;

#[cfg(feature = "service")]
pub mod api;

#[cfg(feature = "service")]
pub mod service;

#[cfg(feature = "service")]
pub mod store;

#[cfg(feature = "service")]
pub mod domain;

pub mod study;

pub mod format;

pub mod learn;

pub mod solve;

pub mod pomdp;

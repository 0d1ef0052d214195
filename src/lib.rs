//! Medusa solves POMDPs, and learns their probabilities while acting in them, with few questions to an oracle.
//!
//! | To | Use |
//! | --- | --- |
//! | Read a model from `.pomdp`, POMDPX or JSON | [`format::read_model`] |
//! | Build one in code | [`pomdp::Draft`] |
//! | Solve it | [`solve::Request`] |
//! | Follow a policy, or measure its return | [`study::Executor`], [`study::Evaluation`] |
//! | Say what is uncertain | [`format::prior::PriorSpec`] |
//! | Learn while acting, in this process | [`learn::Experiment`] |
//! | Do so with a service, by a deadline | `client::Controller` |
//!
//! ```
//! use medusa::format::{prior::PriorSpec, read_model};
//! use medusa::learn::{Experiment, Settings};
//! use medusa::solve::Request;
//!
//! let model = read_model(
//!     "discount: 0.9
//!      states: dry wet
//!      actions: wait water
//!      observations: low high
//!      T: wait  1 0  0.2 0.8
//!      T: water 0 1  0 1
//!      O: *     0.8 0.2  0.3 0.7
//!      R: wait : wet : * : * 1",
//! )?;
//! let solution = Request { precision: Some(0.01), ..Request::default() }.solve(&model)?.solution;
//! assert!(solution.upper - solution.lower <= 0.01);
//!
//! // Every row of the model is taken for a guess, and learned.
//! let mut experiment = Experiment::new(PriorSpec::default().resolve(&model)?.into(), Settings::default())?;
//! let episode = experiment.start_episode();
//! let action = experiment.advise(episode)?.action;
//! experiment.report(episode, action, model.spaces().observations.find("high")?, None)?;
//! assert_eq!(experiment.step(episode)?, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! All are on by default. With none, the crate builds no command line, HTML, charts, network or database code.
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `client` | The module `client` |
//! | `cli` | The `medusa` command, with its reports and pictures |
//! | `service` | `medusa serve`, and both of the above |

// Modules are layers, and each imports only from those after it.

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "cli")]
mod web;

#[cfg(feature = "service")]
mod api;

#[cfg(feature = "service")]
mod service;

#[cfg(feature = "service")]
mod store;

#[cfg(feature = "service")]
mod domain;

pub mod study;

pub mod format;

pub mod learn;

pub mod solve;

pub mod pomdp;

/// For this project's own binary, Python module and tests. It may change in any release.
#[doc(hidden)]
#[cfg(feature = "cli")]
pub mod internal {
    pub use crate::cli::run as run_command;
    #[cfg(feature = "service")]
    pub use crate::{
        api::{Embedded, posterior_reply, units_reply},
        domain::Id,
        service::Keys,
        store::Store,
    };
}

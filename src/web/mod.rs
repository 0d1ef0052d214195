//! The dashboard, and reports that show the same charts in one file.
//!
//! All HTML is made with maud, which escapes every name that it is given.

pub mod chart;
pub mod comparison;
pub mod curves;
#[cfg(feature = "service")]
pub mod dashboard;
pub mod decisions;
pub mod estimates;
pub mod fit;
pub mod heat;
pub mod panels;
pub mod policy_graph;
pub mod probabilities;
pub mod report;
pub mod surprises;
pub mod tables;
pub mod text;
pub mod timeline;
pub mod trend;

/// The look of everything that the dashboard and reports share.
const STYLE: &str = concat!(include_str!("assets/base.css"), include_str!("assets/figures.css"));
const ICON: &str = include_str!("assets/icon.svg");

//! Policy files, whose format their extension names.

use std::path::PathBuf;

use super::{Context, Outcome, files};
use crate::format::picture::Picture;
use crate::format::{ModelFile, alpha, appl, pg};
use crate::solve::{Graph, Policy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Alpha,
    Appl,
    Graph,
    Dot,
    Svg,
}

#[derive(Clone)]
pub struct PolicyFile {
    pub path: PathBuf,
    pub format: Format,
}

impl PolicyFile {
    pub fn parse(text: &str) -> Outcome<Self> {
        let path = PathBuf::from(text);
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("alpha") => Format::Alpha,
            Some("policy") => Format::Appl,
            Some("pg") => Format::Graph,
            Some("dot") => Format::Dot,
            Some("svg") => Format::Svg,
            _ => return Err("the name must end in .alpha, .policy, .pg, .dot or .svg".into()),
        };
        Ok(Self { path, format })
    }

    pub fn needs_links(&self) -> bool {
        !matches!(self.format, Format::Alpha | Format::Appl)
    }

    /// Writes a policy, or its `graph`, whose first nodes are the policy's vectors.
    pub fn write(&self, model: &ModelFile, policy: &Policy, graph: &Graph) -> Outcome {
        if self.needs_links() && graph.fan_out() == 0 {
            return Err("the solve stopped before its vectors formed a policy graph").about(self.path.display());
        }
        let picture = || Picture::new(&model.model, graph, policy.graph().best(model.model.start()).0);
        files::write(&self.path, |file| match self.format {
            Format::Alpha => alpha::write(policy, file),
            Format::Appl => appl::write(policy, model.observed, file),
            Format::Graph => pg::write(graph, file),
            Format::Dot => picture().write_dot(file),
            Format::Svg => picture().write_svg(file),
        })
    }
}

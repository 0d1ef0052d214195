//! Policy files, whose format their extension names.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::{ModelFile, alpha, appl, pg};
use crate::pomdp::Fault;
use crate::solve::{Graph, Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Alpha,
    Appl,
    Graph,
    #[cfg(feature = "cli")]
    Dot,
    #[cfg(feature = "cli")]
    Svg,
}

#[derive(Clone, Debug)]
pub struct PolicyFile {
    pub path: PathBuf,
    pub format: Format,
}

/// What a policy file holds.
pub enum Contents {
    Vectors(Policy),
    Graph(Graph),
}

impl PolicyFile {
    pub fn at(path: impl Into<PathBuf>) -> Result<Self, Fault> {
        let path = path.into();
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("alpha") => Format::Alpha,
            Some("policy") => Format::Appl,
            Some("pg") => Format::Graph,
            #[cfg(feature = "cli")]
            Some("dot") => Format::Dot,
            #[cfg(feature = "cli")]
            Some("svg") => Format::Svg,
            _ => return Err(Fault::new("the name must end in .alpha, .policy, .pg, .dot or .svg")),
        };
        Ok(Self { path, format })
    }

    pub fn needs_links(&self) -> bool {
        !matches!(self.format, Format::Alpha | Format::Appl)
    }

    /// Reads the file's `text`.
    pub fn read(&self, text: &str, model: &crate::pomdp::Model) -> Result<Contents, Fault> {
        match self.format {
            Format::Alpha => alpha::read(text, model.spaces()).map(Contents::Vectors),
            Format::Appl => appl::read(text, model).map(Contents::Vectors),
            Format::Graph => pg::read(text, model.spaces()).map(Contents::Graph),
            #[cfg(feature = "cli")]
            Format::Dot | Format::Svg => Err(Fault::new("a picture cannot be evaluated: give .alpha, .policy or .pg")),
        }
    }

    /// Writes a policy, or its `graph`, whose first nodes are the policy's vectors.
    pub fn write(&self, model: &ModelFile, policy: &Policy, graph: &Graph) -> io::Result<()> {
        if self.needs_links() && graph.fan_out() == 0 {
            let cause = "the solve stopped before its vectors formed a policy graph";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        #[cfg(feature = "cli")]
        let picture = || super::picture::Picture::new(&model.model, graph, policy.graph().best(model.model.start()).0);
        let file = File::create(&self.path)?;
        match self.format {
            Format::Alpha => alpha::write(policy, file),
            Format::Appl => appl::write(policy, model.observed, file),
            Format::Graph => pg::write(graph, file),
            #[cfg(feature = "cli")]
            Format::Dot => picture().write_dot(file),
            #[cfg(feature = "cli")]
            Format::Svg => picture().write_svg(file),
        }
    }
}

//! pomdp-solve's `.alpha` format: for each vector, its action's number on a line, then its values.

use std::io::{self, Write};

use crate::solve::Policy;

pub fn write(policy: &Policy, out: impl Write) -> io::Result<()> {
    let (graph, mut out) = (policy.graph(), io::BufWriter::new(out));
    for node in 0..graph.nodes() {
        writeln!(out, "{}", graph.action(node).0)?;
        graph.vector(node).iter().try_for_each(|value| write!(out, "{value:?} "))?;
        writeln!(out, "\n")?;
    }
    out.flush()
}

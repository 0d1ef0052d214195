//! pomdp-solve's `.alpha` format: for each vector, its action's number on a line, then its values.

use std::io::{self, Write};

use super::vectors::{action, numbered_lines, read_values, write_values};
use crate::pomdp::{Fault, Spaces};
use crate::solve::{Graph, Policy};

pub fn write(policy: &Policy, out: impl Write) -> io::Result<()> {
    let (graph, mut out) = (policy.graph(), io::BufWriter::new(out));
    for node in 0..graph.nodes() {
        writeln!(out, "{}", graph.action(node).0)?;
        write_values(graph, node, 0..graph.states(), &mut out)?;
        writeln!(out, "\n")?;
    }
    out.flush()
}

pub fn read(text: &str, spaces: &Spaces) -> Result<Policy, Fault> {
    let (mut graph, mut lines) = (Graph::new(spaces.states.count(), 0), numbered_lines(text));
    while let Some((line, word)) = lines.next() {
        let action = action(word, spaces).map_err(|message| Fault::on_line(line, message))?;
        let (line, values) = lines.next().ok_or_else(|| Fault::on_line(line, "this action has no vector"))?;
        graph.push(action, &[], &read_values(values, graph.states()).map_err(|message| Fault::on_line(line, message))?);
    }
    if graph.nodes() == 0 { Err(Fault::new("the policy has no vectors")) } else { Ok(graph.into()) }
}

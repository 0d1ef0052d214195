//! pomdp-solve's `.pg` format: for each node, its number, its action's, and a successor for each observation.

use std::io::{self, Write};

use super::vectors::{action, numbered_lines};
use crate::pomdp::{Fault, Observation, Spaces};
use crate::solve::Graph;

/// Writes a graph that has links. Its nodes are numbered as in the `.alpha` file.
pub fn write(graph: &Graph, out: impl Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    for node in 0..graph.nodes() {
        write!(out, "{node} {} ", graph.action(node).0)?;
        for link in (0..graph.fan_out() as u32).map(|observation| graph.successor(node, Observation(observation))) {
            if link == Graph::END { write!(out, " -") } else { write!(out, " {link}") }?;
        }
        writeln!(out)?;
    }
    out.flush()
}

/// Reads a graph. Its vectors are zero, since the file has none.
pub fn read(text: &str, spaces: &Spaces) -> Result<Graph, Fault> {
    let (states, observations) = (spaces.states.count(), spaces.observations.count());
    let (mut graph, nodes) = (Graph::new(states, observations), numbered_lines(text).count());
    if nodes == 0 || nodes > graph.room() {
        return Err(Fault::new(format!("the graph has {nodes} nodes, but must have from 1 to {}", graph.room())));
    }
    let zeros = vec![0.0; states];
    for (node, (line, text)) in numbered_lines(text).enumerate() {
        let words: Vec<&str> = text.split_whitespace().collect();
        let fault = |message: String| Fault::on_line(line, message);
        if words.len() != 2 + observations || words[0].parse() != Ok(node) {
            return Err(fault(format!("expected the number {node}, an action, and {observations} successors")));
        }
        // pomdp-solve marks observations that cannot happen with these. Nothing follows a last step.
        let is_blank = |word: &&str| ["-", "X", "x"].contains(word);
        let link = |word: &&str| match word.parse::<u32>() {
            Ok(link) if (link as usize) < nodes => Ok(link),
            _ if is_blank(word) => Ok(Graph::END),
            _ => Err(fault(format!("{word:?} is not the number of a node, from 0 to {}", nodes - 1))),
        };
        let mut links: Vec<u32> = words[2..].iter().map(link).collect::<Result<_, _>>()?;
        if let Some(&any) = links.iter().find(|&&link| link != Graph::END) {
            links.iter_mut().filter(|link| **link == Graph::END).for_each(|link| *link = any);
        }
        graph.push(action(words[1], spaces).map_err(fault)?, &links, &zeros);
    }
    Ok(graph)
}

//! APPL's `.policy` format: XML with a set of vectors for each value of the fully observed variables.
//!
//! Those variables are the leading digits of a state's number, so each such vector is one slice
//! of a vector over all states.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use foldhash::HashMap;

use super::vectors::{action, read_values, write_values};
use super::xml::{Document, Node};
use crate::pomdp::{Action, Element, Fault, Model};
use crate::solve::{Blocks, Graph, Policy};

/// Writes a policy. `observed` is [`super::ModelFile::observed`], which is 1 for a `.pomdp` model.
pub fn write(policy: &Policy, observed: usize, out: impl Write) -> io::Result<()> {
    let (graph, mut out) = (policy.graph(), io::BufWriter::new(out));
    let (length, blocks) = (graph.states() / observed, graph.blocks());
    // A node has a slice for each value that its block holds. Those that span the most come first,
    // so that they have the same rank in every set.
    let values_of = |block| BTreeSet::from_iter(blocks.members(block).map(|state| state.index() / length));
    let (values, mut sets) = (Vec::from_iter((0..blocks.count()).map(values_of)), vec![Vec::new(); observed]);
    let mut nodes = Vec::from_iter(0..graph.nodes());
    nodes.sort_by_key(|&node| Reverse(values[graph.block(node)].len()));
    nodes.iter().for_each(|&node| values[graph.block(node)].iter().for_each(|&value| sets[value].push(node)));
    // APPL needs a vector even for a value that cannot be reached.
    sets.iter_mut().filter(|set| set.is_empty()).for_each(|set| set.push(0));
    let count: usize = sets.iter().map(Vec::len).sum();
    writeln!(out, r#"<?xml version="1.0" encoding="ISO-8859-1"?>"#)?;
    writeln!(out, r#"<Policy version="0.1" type="value">"#)?;
    writeln!(out, r#"<AlphaVector vectorLength="{length}" numObsValue="{observed}" numVectors="{count}">"#)?;
    for (value, set) in sets.into_iter().enumerate() {
        for node in set {
            write!(out, r#"<Vector action="{}" obsValue="{value}">"#, graph.action(node).0)?;
            write_values(graph, node, value * length..(value + 1) * length, &mut out)?;
            writeln!(out, "</Vector>")?;
        }
    }
    writeln!(out, "</AlphaVector> </Policy>")?;
    out.flush()
}

pub fn read(text: &str, model: &Model) -> Result<Policy, Fault> {
    let (document, spaces) = (Document::parse(text)?, model.spaces());
    let root = document.root("Policy")?;
    let (set, states) = (root.child("AlphaVector")?, spaces.states.count());
    let length = whole(set, "vectorLength", states + 1)?;
    if length * whole(set, "numObsValue", states + 1)? != states {
        return Err(set.fault(format!("the vectors do not span the model's {states} states")));
    }
    let slice = |node: Node| {
        let action = action(node.required("action")?, spaces).map_err(|message| node.fault(message))?;
        Ok((action, whole(node, "obsValue", states / length)?, values(node, length)?))
    };
    let mut graph = Graph::new(states, 0);
    let count = set.children().count();
    if count == 0 || count * length > graph.room() * states {
        return Err(set.fault(format!("a policy must have from 1 to {} vectors", graph.room() * states / length)));
    }
    let slices: Vec<(Action, usize, Vec<f64>)> = set.children().map(slice).collect::<Result<_, Fault>>()?;

    // What no slice fills is too low ever to be chosen.
    let lowest = slices.iter().flat_map(|slice| &slice.2).fold(f64::INFINITY, |low, &value| low.min(value));
    let (floor, start) = (lowest - lowest.abs() - 1.0, model.start().entries());
    if length < states && start.iter().all(|entry| entry.0.index() / length == start[0].0.index() / length) {
        let mut graph = Graph::within(Blocks::slices(states, length).into(), 0, floor);
        slices.into_iter().for_each(|(action, value, slice)| graph.push_in(value, action, &[], &slice));
        return Ok(graph.into());
    }
    // A belief can span several values, so slices of one action share whole vectors.
    let (mut wholes, mut places, mut filled) = (Vec::new(), HashMap::default(), HashMap::default());
    for (action, value, slice) in slices {
        let rank: &mut usize = filled.entry((action, value)).or_default();
        let place = *places.entry((action, *rank)).or_insert(wholes.len());
        *rank += 1;
        if place == graph.room() {
            return Err(set.fault(format!("the policy needs more than {place} vectors over all states")));
        } else if place == wholes.len() {
            wholes.push((action, vec![floor; states]));
        }
        wholes[place].1[value * length..][..length].copy_from_slice(&slice);
    }
    wholes.into_iter().for_each(|(action, vector)| graph.push(action, &[], &vector));
    Ok(graph.into())
}

/// An attribute that is a whole number below `end`.
fn whole(node: Node, attribute: &str, end: usize) -> Result<usize, Fault> {
    let number = node.required(attribute)?.trim().parse().ok().filter(|&number| number < end);
    number.ok_or_else(|| node.fault(format!("{attribute} must be a whole number below {end} for this model")))
}

fn values(node: Node, length: usize) -> Result<Vec<f64>, Fault> {
    match node.name() {
        "Vector" => read_values(&node.text(), length).map_err(|message| node.fault(message)),
        "SparseVector" => {
            let mut values = vec![0.0; length];
            for entry in node.children() {
                match super::finite_numbers(&entry.text()).as_deref() {
                    Ok(&[at, value]) if at.fract() == 0.0 && (0.0..length as f64).contains(&at) => {
                        values[at as usize] = value
                    }
                    _ => return Err(entry.fault(format!("expected an index below {length}, and a value"))),
                }
            }
            Ok(values)
        }
        _ => Err(node.not_understood()),
    }
}

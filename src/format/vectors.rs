//! What the policy formats share.

use std::io::{self, Write};
use std::ops::Range;

use crate::pomdp::{Action, Element, Spaces, State};
use crate::solve::Graph;

/// The lines that are not blank, numbered from 1.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split_inclusive(['\n', '\r']);
    let mut number = 1;
    let mut after_return = false;
    let numbered = lines.map(move |line| {
        let this = number;
        number += usize::from(!(after_return && line == "\n"));
        after_return = line.ends_with('\r');
        (this, line.trim())
    });
    numbered.filter(|line| !line.1.is_empty())
}

pub fn action(word: &str, spaces: &Spaces) -> Result<Action, String> {
    let count = spaces.actions.count();
    let index = word.trim().parse::<u32>().ok().filter(|&index| (index as usize) < count);
    index.map(Action).ok_or_else(|| {
        format!("expected the number of an action, from 0 to {}, but found {}", count - 1, super::quote(word))
    })
}

/// Reads exactly `count` finite numbers.
pub fn read_values(text: &str, count: usize) -> Result<Vec<f64>, String> {
    let values = super::finite_numbers(text)?;
    if values.len() != count {
        return Err(format!("the vector has {} values, but the model needs {count}", values.len()));
    }
    Ok(values)
}

/// Writes a node's values in some states, each followed by a space. None has an exponent, which
/// POMDPFiles.jl would read as a second number.
pub fn write_values(graph: &Graph, node: usize, states: Range<usize>, out: &mut impl Write) -> io::Result<()> {
    // Most of a vector can be its floor, for which any lower number will do.
    let floor = format!("{} ", if graph.floor().abs() > 10.0 { graph.floor().floor() } else { graph.floor() });
    states.map(State::new).try_for_each(|state| match graph.blocks().place(graph.block(node), state) {
        Some(place) => write!(out, "{} ", graph.vector(node)[place]),
        None => out.write_all(floor.as_bytes()),
    })
}

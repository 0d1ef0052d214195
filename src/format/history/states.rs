//! Writes what a model makes of a history's states, as CSV.

use std::io::{self, Write};

use super::cell::Slot;
use crate::pomdp::{Element, Spaces, State};

/// Each row is one step of one episode: the time and some further text, then the chance of each state.
pub struct StateTable<W: Write> {
    cells: csv::Writer<W>,
    chances: Vec<f64>,
}

impl<W: Write> StateTable<W> {
    /// `titles` are those of the further text.
    pub fn new(output: W, spaces: &Spaces, titles: &[&str]) -> io::Result<Self> {
        let mut cells = csv::Writer::from_writer(output);
        let named = ["episode", "step", "time"].iter().chain(titles).map(|&title| title.to_owned());
        cells.write_record(named.chain(spaces.states.names().iter().map(|name| format!("p({name})"))))?;
        Ok(Self { cells, chances: vec![0.0; spaces.states.count()] })
    }

    pub fn write(
        &mut self,
        (episode, step, time): (&str, u32, Option<&str>),
        texts: &[Option<&str>],
        belief: &[(State, f64)],
    ) -> io::Result<()> {
        let step = step.to_string();
        for text in [Some(episode), Some(&step), time].iter().chain(texts) {
            let mut cell = String::new();
            text.map(str::to_owned).write(&mut cell);
            self.cells.write_field(cell)?;
        }
        self.chances.fill(0.0);
        belief.iter().for_each(|&(state, p)| self.chances[state.index()] = p);
        Ok(self.cells.write_record(self.chances.iter().map(|p| ((p * 1e6).round() / 1e6).to_string()))?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.cells.flush()
    }
}

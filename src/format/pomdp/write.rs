//! Writes a model in the part of the grammar that every reader shares.

use std::fmt;
use std::io::{self, Write};

use super::NAMES_COMMENT;
use crate::pomdp::{Element, Model, Space, Table};

/// Words that some reader would not take for a name.
const KEYWORDS: &str =
    "discount values states actions observations T O R uniform identity reward cost start include exclude reset";

/// Writes a file that reads back as the same model, names included.
pub fn write(model: &Model, out: impl Write) -> io::Result<()> {
    let out = &mut io::BufWriter::new(out);
    let model = &*model.binned();
    let spaces = model.spaces();
    writeln!(out, "discount: {}\nvalues: reward", Real(model.discount()))?;
    let states = declare(out, &spaces.states)?;
    let actions = declare(out, &spaces.actions)?;
    let observations = declare(out, &spaces.observations)?;

    write!(out, "start:")?;
    model.start().dense(states.len()).iter().try_for_each(|&p| write!(out, " {}", Real(p)))?;
    writeln!(out)?;

    let tables: [(_, &Table, _); 2] = [("T", model.transitions(), &states), ("O", model.observations(), &observations)];
    for (head, table, outcomes) in tables {
        writeln!(out)?;
        for row in 0..table.rows() {
            let (action, state) = spaces.row_key(row);
            let (action, state) = (&actions[action.index()], &states[state.index()]);
            for (outcome, p) in table.row(row).filter(|cell| cell.1 > 0.0) {
                writeln!(out, "{head}: {action} : {state} : {} {}", outcomes[outcome as usize], Real(p))?;
            }
        }
    }
    writeln!(out)?;
    for rule in model.rewards().rules() {
        let (action, state) = (word(&actions, rule.action), word(&states, rule.state));
        let (next, observation) = (word(&states, rule.next), word(&observations, rule.observation));
        writeln!(out, "R: {action} : {state} : {next} : {observation} {}", Real(rule.reward))?;
    }
    out.flush()
}

/// Declares a space, and gives the word by which entries refer to each member.
fn declare<E: Element>(out: &mut impl Write, space: &Space<E>) -> io::Result<Vec<String>> {
    let names = space.names();
    if names.iter().all(|name| is_identifier(name)) {
        writeln!(out, "{}s: {}", E::NOUN, names.join(" "))?;
        return Ok(names.to_vec());
    }
    let indices: Vec<String> = (0..names.len()).map(|index| index.to_string()).collect();
    write!(out, "{}s: {}", E::NOUN, names.len())?;
    if indices != names {
        write!(out, "\n{NAMES_COMMENT} {}", serde_json::to_string(names)?)?;
    }
    writeln!(out)?;
    Ok(indices)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && !KEYWORDS.split(' ').any(|keyword| name == keyword)
        && !name.eq_ignore_ascii_case("start")
        && name.parse::<f64>().is_err()
}

fn word(words: &[String], member: Option<impl Element>) -> &str {
    member.map_or("*", |member| &words[member.index()])
}

/// A number with all its digits and always a point: without one, pomdp-solve reads an `int`.
struct Real(f64);

impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.fract() == 0.0 { write!(f, "{:.1}", self.0) } else { write!(f, "{}", self.0) }
    }
}

//! The tables of a factored model: one variable's distribution, or one reward, given its parents.

use super::variables::{Role, Variables};
use crate::format::overlay::{Overlay, Write};
use crate::format::xml::Node;
use crate::format::{finite_numbers, limits, quote};
use crate::pomdp::{Element, Fault, Faults, State, Table, sum_of_distribution};

pub struct Factor {
    /// Slots, with the last varying fastest among the rows, and the number of values of each.
    pub parents: Vec<(usize, usize)>,
    /// A reward is a row's one outcome.
    pub table: Table,
}

impl Factor {
    /// The row for these values of all variables.
    #[inline]
    pub fn row(&self, values: &[usize]) -> usize {
        self.parents.iter().fold(0, |row, &(slot, size)| row * size + values[slot])
    }
}

/// What an entry says of one variable.
#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Value(usize),
    /// `*`: the same number for every value.
    Any,
    /// `-`: a number for each value.
    Each,
}

enum Numbers {
    Listed(Vec<f64>),
    Uniform,
    Identity,
}

/// Reads factors, and keeps their total size within the limit.
pub struct Factors<'a> {
    variables: &'a Variables,
    size: usize,
}

impl<'a> Factors<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        Self { variables, size: 0 }
    }

    /// One factor for each variable of a role, in the order of their slots.
    pub fn distributions(&mut self, root: Node, section: Option<Node>, role: Role) -> Result<Vec<Factor>, Faults> {
        let (variables, slots) = (self.variables, self.variables.slots(role));
        let mut factors: Vec<Option<Factor>> = slots.clone().map(|_| None).collect();
        for node in section.map(|section| section.only(&["CondProb"])).transpose()?.into_iter().flat_map(Node::children)
        {
            let name = node.child("Var")?;
            let slot = variables.slot(name.text().trim()).filter(|slot| slots.contains(slot));
            let slot = slot.ok_or_else(|| {
                name.fault(format!("{} is not one variable of this section", quote(name.text().trim())))
            })?;
            let may_condition = |parent: usize| match (role, variables.all[parent].role) {
                (Role::Before, Role::Action) | (Role::Observation, Role::Before) => false,
                _ => parent < slot,
            };
            let factor = self.read(node, Some(slot), may_condition)?;
            self.check_rows(node, slot, &factor)?;
            if factors[slot - slots.start].replace(factor).is_some() {
                return Err(name.fault(format!("{} has two tables", quote(name.text().trim()))).into());
            }
        }
        let missing =
            |slot: usize| section.unwrap_or(root).fault(format!("{} has no table", quote(&variables.all[slot].name)));
        slots.zip(factors).map(|(slot, factor)| factor.ok_or_else(|| missing(slot).into())).collect()
    }

    /// The terms whose sum is the reward.
    pub fn rewards(&mut self, section: Option<Node>) -> Result<Vec<Factor>, Fault> {
        let Some(section) = section else { return Ok(Vec::new()) };
        section.only(&["Func"])?.children().map(|node| self.read(node, None, |_| true)).collect()
    }

    /// Empty rows pass, since their parents' values may never occur together.
    fn check_rows(&self, node: Node, slot: usize, factor: &Factor) -> Result<(), Faults> {
        let (mut faults, all) = (Faults::default(), &self.variables.all);
        for row in (0..factor.table.rows()).filter(|&row| !factor.table.cells(row).is_empty()) {
            let Err(cause) = sum_of_distribution(factor.table.row(row).map(|cell| cell.1)) else { continue };
            let mut rest = row;
            let value = |&(parent, size): &(usize, usize)| {
                let value = rest % size;
                rest /= size;
                all[parent].values.name(State::new(value))
            };
            let mut given: Vec<&str> = factor.parents.iter().rev().map(value).collect();
            given.reverse();
            faults.push(node.fault(format!(
                "the row of {} given {} {cause}",
                quote(&all[slot].name),
                quote(&given.join(" "))
            )));
            if faults.unlisted() > 0 {
                break;
            }
        }
        faults.or(())
    }

    fn grow(&mut self, node: Node, by: usize) -> Result<(), Fault> {
        self.size = self.size.saturating_add(by);
        limits::check("rows and entries in its factors", self.size, self.variables.limits.cells)
            .map_err(|fault| node.fault(fault.message))
    }

    fn read(
        &mut self,
        node: Node,
        slot: Option<usize>,
        may_condition: impl Fn(usize) -> bool,
    ) -> Result<Factor, Fault> {
        let listed = node.only(&["Var", "Parent", "Parameter"])?.child("Parent")?;
        let mut parents: Vec<(usize, usize)> = Vec::new();
        for name in listed.text().split_whitespace().filter(|&name| name != "null") {
            let is_new = |slot: &usize| parents.iter().all(|parent| parent.0 != *slot);
            let parent = self.variables.slot(name).filter(|&parent| may_condition(parent)).filter(is_new);
            let parent = parent.ok_or_else(|| listed.fault(format!("{} cannot be a parent here", quote(name))))?;
            parents.push((parent, self.variables.size(parent)));
        }
        let rows = parents.iter().fold(1, |rows: usize, parent| rows.saturating_mul(parent.1));
        self.grow(node, rows)?;
        let parameter = node.child("Parameter")?;
        if let Some(kind) = parameter.attribute("type").filter(|kind| !kind.trim().eq_ignore_ascii_case("TBL")) {
            return Err(
                parameter.fault(format!("parameters of type {} are not understood: only \"TBL\" is", quote(kind)))
            );
        }
        let mut overlay = Overlay::new(1, rows, slot.map_or(1, |slot| self.variables.size(slot)));
        for entry in parameter.only(&["Entry"])?.children() {
            self.read_entry(entry, &parents, slot, &mut overlay)?;
        }
        let table =
            overlay.resolve("one variable", &[], self.variables.limits).map_err(|fault| node.fault(fault.message))?;
        self.grow(node, table.outcomes().len().saturating_sub(rows))?;
        Ok(Factor { parents, table })
    }

    fn read_entry(
        &mut self,
        entry: Node,
        parents: &[(usize, usize)],
        slot: Option<usize>,
        overlay: &mut Overlay,
    ) -> Result<(), Fault> {
        let table = if slot.is_some() { "ProbTable" } else { "ValueTable" };
        let (instance, table) = (entry.only(&["Instance", table])?.child("Instance")?, entry.child(table)?);
        let slots: Vec<usize> = parents.iter().map(|parent| parent.0).chain(slot).collect();
        let all_picks = self.read_picks(instance, &slots)?;
        let (picks, own) = all_picks.split_at(parents.len());
        let (outcome, outcomes) = own.first().copied().unwrap_or((Pick::Value(0), 1));
        let spanned = |wanted: &[Pick]| {
            picks.iter().filter(|pick| wanted.contains(&pick.0)).map(|pick| pick.1).product::<usize>()
        };
        self.grow(entry, spanned(&[Pick::Any, Pick::Each]))?;
        let (blocks, width) = (spanned(&[Pick::Each]), if outcome == Pick::Each { outcomes } else { 1 });
        let numbers = match table.text().trim().to_ascii_lowercase().as_str() {
            "uniform" if slot.is_some() => Numbers::Uniform,
            "identity" if slot.is_some() && outcome == Pick::Each && blocks == outcomes => Numbers::Identity,
            _ => Numbers::Listed(finite_numbers(&table.text()).map_err(|message| table.fault(message))?),
        };
        let single =
            |p| if let Pick::Value(value) = outcome { Write::Cell(value as u32, p) } else { Write::Constant(p) };
        let writes: Vec<Write> = match numbers {
            Numbers::Listed(numbers) if numbers.len() != blocks * width => {
                let listed = slots.iter().zip(&all_picks).filter(|(_, pick)| pick.0 == Pick::Each);
                let sizes: Vec<String> = listed.map(|(&slot, _)| self.variables.describe(slot)).collect();
                let since = if sizes.is_empty() { "the instance has no \"-\"".into() } else { sizes.join(", and ") };
                let (wanted, found) = (blocks * width, numbers.len());
                let plural = if wanted == 1 { "" } else { "s" };
                return Err(table.fault(format!("expected {wanted} number{plural}, but found {found}: {since}")));
            }
            Numbers::Listed(numbers) if width > 1 => numbers.chunks(width).map(|row| overlay.list(row)).collect(),
            Numbers::Listed(numbers) => numbers.into_iter().map(single).collect(),
            Numbers::Uniform => vec![single(1.0 / outcomes as f64); blocks],
            Numbers::Identity => (0..outcomes as u32).map(Write::Only).collect(),
        };
        spread(picks, 0, 0, &mut |row, block| overlay.push(None, Some(State::new(row)), writes[block], 0));
        Ok(())
    }

    /// What an instance picks for each slot, with that variable's number of values.
    fn read_picks(&self, instance: Node, slots: &[usize]) -> Result<Vec<(Pick, usize)>, Fault> {
        let text = instance.text();
        let words: Vec<&str> = text.split_whitespace().collect();
        if words.len() != slots.len() {
            return Err(instance.fault(format!("expected {} values, but found {}", slots.len(), words.len())));
        }
        let pick = |(word, &slot): (&str, &usize)| {
            let variable = &self.variables.all[slot];
            let pick = match (word, variable.values.get(word)) {
                ("*", _) => Pick::Any,
                ("-", _) => Pick::Each,
                (_, Some(value)) => Pick::Value(value.index()),
                _ => {
                    let only = (variable.values.count() == 1).then(|| format!(": {}", self.variables.describe(slot)));
                    let (name, word, only) = (quote(&variable.name), quote(word), only.unwrap_or_default());
                    return Err(instance.fault(format!("{name} has no value {word}{only}")));
                }
            };
            Ok((pick, variable.values.count()))
        };
        words.into_iter().zip(slots).map(pick).collect()
    }
}

/// Visits each row that the picks match, with the number of its block in the entry's table.
fn spread(picks: &[(Pick, usize)], row: usize, block: usize, visit: &mut impl FnMut(usize, usize)) {
    match *picks {
        [] => visit(row, block),
        [(Pick::Value(value), size), ref rest @ ..] => spread(rest, row * size + value, block, visit),
        [(Pick::Any, size), ref rest @ ..] => {
            (0..size).for_each(|value| spread(rest, row * size + value, block, visit))
        }
        [(Pick::Each, size), ref rest @ ..] => {
            (0..size).for_each(|value| spread(rest, row * size + value, block * size + value, visit));
        }
    }
}

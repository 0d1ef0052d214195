//! The variables of a factored model, and the flat spaces that they span.

use std::ops::Range;

use crate::format::limits::{self, Limits};
use crate::format::quote;
use crate::format::text::NOT_TEXT;
use crate::format::xml::Node;
use crate::pomdp::{Element, Fault, Space, Spaces, State};

/// Variables of all kinds. Twenty with two values each already pass the limit on states.
const MOST_VARIABLES: usize = 128;
/// Bytes in all the names of one flat space.
const MOST_NAME_BYTES: usize = 200_000_000;

/// In the order in which a step decides them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Action,
    Before,
    After,
    Observation,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub role: Role,
    pub values: std::rc::Rc<Space<State>>,
    is_observed: bool,
}

/// Ordered by role, and the fully observed first. A variable's *slot* is its place here.
pub struct Variables {
    pub all: Vec<Variable>,
    /// The number of joint values of the fully observed variables.
    pub observed_values: usize,
    pub limits: Limits,
}

impl Variables {
    pub fn read(section: Node, limits: Limits) -> Result<Self, Fault> {
        section.only(&["StateVar", "ObsVar", "ActionVar", "RewardVar"])?;
        limits::check("variables", section.children().count(), MOST_VARIABLES)?;
        let mut variables = Self { all: Vec::new(), observed_values: 1, limits };
        for node in section.children() {
            let (names, prefix): (&[_], _) = match node.name() {
                "StateVar" => (&[("vnamePrev", Role::Before), ("vnameCurr", Role::After)], 's'),
                "ObsVar" => (&[("vname", Role::Observation)], 'o'),
                "ActionVar" => (&[("vname", Role::Action)], 'a'),
                _ => continue,
            };
            let is_observed = node.name() == "StateVar" && read_flag(node, "fullyObs")?;
            let values = std::rc::Rc::new(read_values(node, prefix)?);
            variables.observed_values *= if is_observed { values.count() } else { 1 };
            for &(attribute, role) in names {
                let name = node.required(attribute)?.trim().to_owned();
                if variables.slot(&name).is_some() {
                    return Err(node.fault(format!("the variable {} is declared twice", quote(&name))));
                }
                variables.all.push(Variable { name, role, values: values.clone(), is_observed });
            }
            let observations = variables.observed_values.saturating_mul(variables.count(Role::Observation));
            limits
                .check_spaces(variables.count(Role::Before), variables.count(Role::Action), observations)
                .map_err(|fault| node.fault(fault.message))?;
        }
        variables.all.sort_by_key(|variable| (variable.role, !variable.is_observed));
        if variables.slots(Role::Before).is_empty() || variables.slots(Role::Action).is_empty() {
            return Err(section.fault("a model needs a <StateVar> and an <ActionVar>"));
        }
        Ok(variables)
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|variable| variable.name == name)
    }

    pub fn slots(&self, role: Role) -> Range<usize> {
        self.all.partition_point(|variable| variable.role < role)
            ..self.all.partition_point(|variable| variable.role <= role)
    }

    /// The number of values of one variable.
    #[inline]
    pub fn size(&self, slot: usize) -> usize {
        self.all[slot].values.count()
    }

    /// How many values a variable has, for a message about a table of the wrong size.
    pub fn describe(&self, slot: usize) -> String {
        let name = quote(&self.all[slot].name);
        match self.all[slot].values.names() {
            [only] if only.parse::<usize>().is_ok() => {
                format!("{name} has one value, named {only:?} (for {only} values, write <NumValues>)")
            }
            [_] => format!("{name} has one value"),
            values => format!("{name} has {} values", values.len()),
        }
    }

    /// The number of joint values of a role's variables.
    pub fn count(&self, role: Role) -> usize {
        let of_role = self.all.iter().filter(|variable| variable.role == role);
        of_role.fold(1, |count, variable| variable.values.count().saturating_mul(count))
    }

    /// Moves these slots to their next joint value, the last fastest. After the last they are zero again.
    #[inline]
    pub fn advance(&self, values: &mut [usize], slots: Range<usize>) {
        for slot in slots.rev() {
            values[slot] += 1;
            if values[slot] < self.size(slot) {
                return;
            }
            values[slot] = 0;
        }
    }

    pub fn spaces(&self) -> Result<Spaces, Fault> {
        let with = |wanted: &dyn Fn(&Variable) -> bool| {
            self.all.iter().filter(|variable| wanted(variable)).collect::<Vec<_>>()
        };
        Ok(Spaces::new(
            joint(self.limits, &with(&|variable| variable.role == Role::Before))?,
            joint(self.limits, &with(&|variable| variable.role == Role::Action))?,
            joint(self.limits, &with(&|v| v.role == Role::Observation || v.role == Role::After && v.is_observed))?,
        ))
    }
}

fn joint<E: Element>(limits: Limits, variables: &[&Variable]) -> Result<Space<E>, Fault> {
    let Some((first, rest)) = variables.split_first() else {
        return Space::named(["nothing"]).map_err(Fault::new);
    };
    let count: usize = variables.iter().map(|variable| variable.values.count()).product();
    let bytes_of =
        |v: &&Variable| v.values.names().iter().map(|name| name.len() + 1).sum::<usize>() * (count / v.values.count());
    limits::check(
        &format!("bytes in the names of its {}s", E::NOUN),
        variables.iter().map(bytes_of).sum(),
        MOST_NAME_BYTES,
    )?;
    let mut names = first.values.names().to_vec();
    for variable in rest {
        let values = variable.values.names();
        names = names.iter().flat_map(|name| values.iter().map(move |value| [name, " ", value].concat())).collect();
    }
    limits.space(names).map_err(Fault::new)
}

fn read_flag(node: Node, attribute: &str) -> Result<bool, Fault> {
    match node.attribute(attribute).unwrap_or("false").trim().to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        other => Err(node.fault(format!("{attribute} must be true or false, not {}", quote(other)))),
    }
}

/// Listed names, or a count of names that start with `prefix`.
fn read_values(node: Node, prefix: char) -> Result<Space<State>, Fault> {
    node.only(&["ValueEnum", "NumValues"])?;
    let names: Vec<String> = match (node.optional("ValueEnum")?, node.optional("NumValues")?) {
        (Some(listed), None) if listed.text().contains(char::REPLACEMENT_CHARACTER) => {
            return Err(listed.fault(format!("a value {NOT_TEXT}")));
        }
        (Some(listed), None) => listed.text().split_whitespace().map(String::from).collect(),
        (None, Some(counted)) => {
            let count =
                counted.text().trim().parse().map_err(|_| counted.fault("<NumValues> must be a whole number"))?;
            limits::check("values of one variable", count, limits::STATES)
                .map_err(|fault| counted.fault(fault.message))?;
            (0..count).map(|index| format!("{prefix}{index}")).collect()
        }
        _ => return Err(node.fault("a variable needs either <ValueEnum> or <NumValues>")),
    };
    Space::named(names).map_err(|_| node.fault("a variable needs at least one value, and no value twice"))
}

//! APPL's factored POMDPX format, with tables. It is multiplied out into a flat model.
//!
//! Fully observed variables are the leading digits of a state's number, and their new values are
//! part of each observation. A state's name is its variables' values, joined by spaces.

mod factor;
mod flatten;
mod variables;

use self::factor::Factors;
use self::variables::{Role, Variables};
use super::limits::{self, Limits};
use super::xml::Document;
use super::{ModelFile, finite_numbers};
use crate::pomdp::{Draft, Faults};

const SECTIONS: [&str; 7] = [
    "Description",
    "Discount",
    "Variable",
    "InitialStateBelief",
    "StateTransitionFunction",
    "ObsFunction",
    "RewardFunction",
];

pub fn read(text: &str) -> Result<ModelFile, Faults> {
    read_within(text, Limits::FILE)
}

pub fn read_within(text: &str, limits: Limits) -> Result<ModelFile, Faults> {
    let document = Document::parse(text)?;
    let root = document.root("pomdpx")?.only(&SECTIONS)?;
    let discount = root.child("Discount")?;
    let Ok(&[discount]) = finite_numbers(&discount.text()).as_deref() else {
        return Err(discount.fault("the discount must be one number").into());
    };
    let variables = Variables::read(root.child("Variable")?, limits)?;
    let mut factors = Factors::new(&variables);
    let start = match root.optional("InitialStateBelief")? {
        Some(section) => Some(factors.distributions(root, Some(section), Role::Before)?),
        None => None,
    };
    let transitions = factors.distributions(root, Some(root.child("StateTransitionFunction")?), Role::After)?;
    let observations = factors.distributions(root, root.optional("ObsFunction")?, Role::Observation)?;
    let rewards = factors.rewards(root.optional("RewardFunction")?)?;
    let draft = Draft {
        discount,
        start: flatten::start(&variables, start.as_deref()),
        transitions: flatten::transitions(&variables, &transitions)?,
        observations: flatten::observations(&variables, &observations)?,
        rewards: flatten::rewards(&variables, &rewards)?,
        spaces: variables.spaces()?,
    };
    limits::check_rewards(&draft)?;
    Ok(ModelFile { model: draft.check()?, observed: variables.observed_values })
}

//! The `T`, `O` and `R` statements.

use super::lexer::Lexer;
use super::preamble::Declared;
use crate::format::limits;
use crate::format::overlay::{Overlay, Write};
use crate::pomdp::{Action, Element, Fault, Observation, RewardRule, State};

/// The spaces, and the entries read so far.
pub struct Body {
    pub states: Declared<State>,
    pub actions: Declared<Action>,
    pub observations: Declared<Observation>,
    pub transitions: Overlay,
    pub sensor: Overlay,
    pub rewards: Vec<RewardRule>,
}

impl Body {
    pub fn new(
        states: Declared<State>,
        actions: Declared<Action>,
        observations: Declared<Observation>,
    ) -> Result<Self, Fault> {
        let (s, a, z) = (states.space.count(), actions.space.count(), observations.space.count());
        limits::check_spaces(s, a, z)?;
        let (transitions, sensor) = (Overlay::new(a, s, s), Overlay::new(a, s, z));
        Ok(Self { states, actions, observations, transitions, sensor, rewards: Vec::new() })
    }

    pub fn read_transition(&mut self, lexer: &mut Lexer) -> Result<(), Fault> {
        let action = self.actions.member_or_any(lexer)?;
        read_probabilities(lexer, action, &self.states, &self.states, &mut self.transitions)
    }

    pub fn read_observation(&mut self, lexer: &mut Lexer) -> Result<(), Fault> {
        let action = self.actions.member_or_any(lexer)?;
        read_probabilities(lexer, action, &self.states, &self.observations, &mut self.sensor)
    }

    /// One reward, a row of them by observation, or a matrix by next state and observation.
    pub fn read_reward(&mut self, lexer: &mut Lexer) -> Result<(), Fault> {
        let action = self.actions.member_or_any(lexer)?;
        if !lexer.colon() {
            return Err(lexer.expected("a colon and a state"));
        }
        let rule = RewardRule { action, state: self.states.member_or_any(lexer)?, ..RewardRule::default() };
        if !lexer.colon() {
            let mut rows = self.states.space.iter().map(|next| RewardRule { next: Some(next), ..rule });
            return rows.try_for_each(|rule| self.read_reward_row(lexer, rule));
        }
        let rule = RewardRule { next: self.states.member_or_any(lexer)?, ..rule };
        if !lexer.colon() {
            return self.read_reward_row(lexer, rule);
        }
        let observation = self.observations.member_or_any(lexer)?;
        lexer.colon();
        self.rewards.push(RewardRule { observation, reward: reward(lexer, || "a reward".into())?, ..rule });
        Ok(())
    }

    fn read_reward_row(&mut self, lexer: &mut Lexer, rule: RewardRule) -> Result<(), Fault> {
        let count = self.observations.space.count();
        for observation in self.observations.space.iter() {
            let wanted = || format!("reward {} of a row of {count}, one for each observation", observation.0 + 1);
            self.rewards.push(RewardRule { observation: Some(observation), reward: reward(lexer, wanted)?, ..rule });
        }
        Ok(())
    }
}

fn reward(lexer: &mut Lexer, wanted: impl Fn() -> String) -> Result<f64, Fault> {
    let before = *lexer;
    match lexer.number() {
        Some(reward) if reward.is_finite() => Ok(reward),
        Some(_) => Err(before.expected("a finite reward")),
        None => Err(before.expected(&wanted())),
    }
}

/// What follows the action in a `T` or `O` statement: a matrix, a row or one cell.
#[inline(always)]
fn read_probabilities<E: Element>(
    lexer: &mut Lexer,
    action: Option<Action>,
    states: &Declared<State>,
    outcomes: &Declared<E>,
    table: &mut Overlay,
) -> Result<(), Fault> {
    let is_matrix = !lexer.colon();
    let state = if is_matrix { None } else { states.member_or_any(lexer)? };
    if !is_matrix && lexer.colon() {
        let outcome = outcomes.member_or_any(lexer)?;
        lexer.colon();
        let p = lexer.number().ok_or_else(|| lexer.expected("a probability"))?;
        table.push(action, state, outcome.map_or(Write::Constant(p), |outcome| Write::Cell(outcome.index() as u32, p)));
        return Ok(());
    }
    let count = outcomes.space.count();
    let mut row = Vec::new();
    if lexer.keyword("uniform") {
        table.push(action, state, Write::Constant(1.0 / count as f64));
    } else if count == states.space.count() && lexer.keyword("identity") {
        table.push(action, state, Write::Identity);
    } else if E::NOUN == State::NOUN && lexer.keyword("reset") {
        table.push(action, state, Write::Start);
    } else {
        let rows = if is_matrix { states.space.count() } else { 1 };
        for index in 0..rows {
            read_row(lexer, count, E::NOUN, &mut row)?;
            let write = table.list(&row);
            table.push(action, if is_matrix { Some(State::new(index)) } else { state }, write);
        }
    }
    Ok(())
}

fn read_row(lexer: &mut Lexer, count: usize, noun: &str, row: &mut Vec<f64>) -> Result<(), Fault> {
    row.clear();
    row.extend(std::iter::from_fn(|| lexer.number()).take(count));
    if row.len() < count {
        return Err(lexer.expected(&format!("probability {} of a row of {count}, one for each {noun}", row.len() + 1)));
    }
    Ok(())
}

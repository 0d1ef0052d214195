//! The `T`, `O` and `R` statements.

use super::lexer::Lexer;
use super::preamble::Declared;
use crate::format::limits::Limits;
use crate::format::overlay::{Overlay, Write};
use crate::format::quote;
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

/// The rows of one table that a broken statement was meant to write. Their sums mean nothing.
pub struct BrokenRows {
    pub is_sensor: bool,
    pub action: Option<Action>,
    pub state: Option<State>,
}

impl Body {
    pub fn new(
        states: Declared<State>,
        actions: Declared<Action>,
        observations: Declared<Observation>,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let (s, a, z) = (states.space.count(), actions.space.count(), observations.space.count());
        limits.check_spaces(s, a, z)?;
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

    /// `None` unless it is a `T` or `O` statement.
    pub fn rows_broken_by(&self, mut statement: Lexer) -> Option<BrokenRows> {
        let is_sensor = statement.keyword("O");
        if !(is_sensor || statement.keyword("T")) {
            return None;
        }
        statement.colon();
        let action = self.actions.probable_member(&mut statement);
        let state = statement.colon().then(|| self.states.probable_member(&mut statement)).flatten();
        Some(BrokenRows { is_sensor, action, state })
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
    let line = lexer.line();
    let is_matrix = !lexer.colon();
    let state = if is_matrix { None } else { states.member_or_any(lexer)? };
    if !is_matrix && lexer.colon() {
        let outcome = outcomes.member_or_any(lexer)?;
        lexer.colon();
        let p = lexer.number().ok_or_else(|| lexer.expected("a probability"))?;
        table.push(
            action,
            state,
            outcome.map_or(Write::Constant(p), |outcome| Write::Cell(outcome.index() as u32, p)),
            line,
        );
        return Ok(());
    }
    let count = outcomes.space.count();
    let mut row = Vec::new();
    if lexer.keyword("uniform") {
        table.push(action, state, Write::Constant(1.0 / count as f64), line);
    } else if count == states.space.count() && lexer.keyword("identity") {
        table.push(action, state, Write::Identity, line);
    } else if E::NOUN == State::NOUN && lexer.keyword("reset") {
        table.push(action, state, Write::Start, line);
    } else {
        let (first, rows) = (*lexer, if is_matrix { states.space.count() } else { 1 });
        let uneven = || uneven_row(first, rows, count, E::NOUN);
        for index in 0..rows {
            let line = lexer.line();
            read_row(lexer, count, E::NOUN, &mut row).map_err(|fault| uneven().unwrap_or(fault))?;
            let write = table.list(&row);
            table.push(action, if is_matrix { Some(State::new(index)) } else { state }, write, line);
        }
        if { *lexer }.number().is_some() {
            let extra = || format!("the number {} is one more than the statement before it takes", quote(lexer.peek()));
            return Err(uneven().unwrap_or_else(|| Fault::on_line(lexer.line(), extra())));
        }
    }
    Ok(())
}

/// In a matrix that is laid out with a line for each row, the first line of the wrong length. The
/// grammar itself would miss a number only at the matrix's end.
#[cold]
fn uneven_row(mut lexer: Lexer, rows: usize, count: usize, noun: &str) -> Option<Fault> {
    let mut lengths: Vec<(usize, usize)> = Vec::new();
    while let (line, Some(_)) = (lexer.line(), lexer.number()) {
        match lengths.last_mut() {
            Some(last) if last.0 == line => last.1 += 1,
            _ => lengths.push((line, 1)),
        }
    }
    let is_laid_out = rows > 1 && lengths.len() == rows && (lexer.is_done() || lexer.at_statement());
    let &(line, found) = lengths.iter().find(|length| length.1 != count).filter(|_| is_laid_out)?;
    Some(Fault::on_line(
        line,
        format!("expected a row of {count} probabilities, one for each {noun}, but found {found}"),
    ))
}

fn read_row(lexer: &mut Lexer, count: usize, noun: &str, row: &mut Vec<f64>) -> Result<(), Fault> {
    row.clear();
    row.extend(std::iter::from_fn(|| lexer.number()).take(count));
    if row.len() < count {
        return Err(lexer.expected(&format!("probability {} of a row of {count}, one for each {noun}", row.len() + 1)));
    }
    Ok(())
}

//! Reads a `.pomdp` file, statement by statement.

use super::entries::{Body, BrokenRows};
use super::lexer::{HEADS, Lexer};
use super::preamble::{self, Declared, StartForm};
use crate::format::limits::{self, Limits};
use crate::format::overlay::Overlay;
use crate::format::quote;
use crate::pomdp::{
    Action, Draft, Element, Fault, Faults, Model, Observation, Part, Place, RewardRule, Spaces, State, suggestion,
};

/// Reading stops after this many broken statements: the rest of such a file says nothing new.
const MOST_FAULTS: usize = 20;

/// Reads a model, or lists what is wrong with it.
pub fn read(text: &str) -> Result<Model, Faults> {
    read_within(text, Limits::FILE)
}

pub fn read_within(text: &str, limits: Limits) -> Result<Model, Faults> {
    let (mut lexer, mut file, mut faults) = (Lexer::new(text), File::default(), Faults::default());
    while !lexer.is_done() {
        let statement = lexer;
        if let Err(fault) = file.read_statement(&mut lexer, limits) {
            faults.push(fault);
            // Without the spaces, every later entry would be a fault too.
            let Some(body) = file.body.as_ref().filter(|_| faults.listed().len() < MOST_FAULTS) else {
                if file.body.is_some() {
                    faults
                        .push(Fault::new(format!("reading stopped after {MOST_FAULTS} faults, so there may be more")));
                }
                return Err(faults);
            };
            file.broken.extend(body.rows_broken_by(statement));
            lexer = next_statement(statement);
        }
    }
    file.finish(faults, limits)
}

/// The first known statement on a later line.
fn next_statement(mut lexer: Lexer) -> Lexer {
    let mut line = lexer.line();
    while !lexer.is_done() {
        if lexer.line() > line && lexer.at_statement() {
            break;
        }
        line = lexer.line();
        lexer.word();
        lexer.colon();
    }
    lexer
}

#[derive(Default)]
struct File<'a> {
    /// With its line.
    discount: Option<(f64, usize)>,
    /// −1 for costs.
    sign: Option<f64>,
    /// Read last, since it may come before the states.
    start: Option<(StartForm, Lexer<'a>)>,
    states: Option<Declared<State>>,
    actions: Option<Declared<Action>>,
    observations: Option<Declared<Observation>>,
    /// Takes the three spaces over at the first entry.
    body: Option<Body>,
    broken: Vec<BrokenRows>,
}

impl<'a> File<'a> {
    #[inline]
    fn read_statement(&mut self, lexer: &mut Lexer<'a>, limits: Limits) -> Result<(), Fault> {
        let statement = *lexer;
        let read_entry = match lexer.word() {
            "T" | "t" => Body::read_transition,
            "O" | "o" => Body::read_observation,
            "R" | "r" => Body::read_reward,
            _ => return self.read_declaration(statement, lexer, limits),
        };
        if !lexer.colon() {
            return Err(lexer.expected("a colon"));
        }
        match &mut self.body {
            Some(body) => read_entry(body, lexer),
            None => {
                let too_early = |fault: Fault| Fault::on_line(statement.line(), fault.message);
                let body = self.take_spaces(limits).map_err(too_early)?;
                read_entry(self.body.insert(body), lexer)
            }
        }
    }

    fn read_declaration(&mut self, statement: Lexer<'a>, lexer: &mut Lexer<'a>, limits: Limits) -> Result<(), Fault> {
        let head = statement.peek().to_ascii_lowercase();
        if !HEADS.contains(&head.as_str()) {
            return Err(not_understood(&statement));
        }
        let form = match head.as_str() {
            "start" if lexer.keyword("include") => StartForm::Include,
            "start" if lexer.keyword("exclude") => StartForm::Exclude,
            _ => StartForm::Plain,
        };
        if !lexer.colon() {
            return Err(lexer.expected(&format!("a colon after {head:?}")));
        }
        let has_body = self.body.is_some();
        let repeated = match head.as_str() {
            "discount" => {
                let discount = lexer.number().ok_or_else(|| lexer.expected("a discount"))?;
                self.discount.replace((discount, statement.line())).is_some()
            }
            "values" => self.sign.replace(read_sign(lexer)?).is_some(),
            "states" => has_body || self.states.replace(Declared::read(lexer, limits::STATES, limits)?).is_some(),
            "actions" => has_body || self.actions.replace(Declared::read(lexer, limits::ACTIONS, limits)?).is_some(),
            "observations" => {
                has_body || self.observations.replace(Declared::read(lexer, limits::OBSERVATIONS, limits)?).is_some()
            }
            _ => {
                let repeated = self.start.replace((form, *lexer)).is_some();
                lexer.list().for_each(drop);
                repeated
            }
        };
        if repeated { Err(Fault::on_line(statement.line(), format!("{head:?} is given twice"))) } else { Ok(()) }
    }

    fn take_spaces(&mut self, limits: Limits) -> Result<Body, Fault> {
        let missing = |head: &str| Fault::new(format!("the file must declare \"{head}:\" before its entries"));
        Body::new(
            self.states.take().ok_or_else(|| missing("states"))?,
            self.actions.take().ok_or_else(|| missing("actions"))?,
            self.observations.take().ok_or_else(|| missing("observations"))?,
            limits,
        )
    }

    /// Adds the faults of the tables to those of the statements.
    fn finish(mut self, mut faults: Faults, limits: Limits) -> Result<Model, Faults> {
        let body = match self.body.take() {
            Some(body) => body,
            None => self.take_spaces(limits)?,
        };
        let has_broken_statement = !faults.is_empty();
        let Body { states, actions, observations, transitions, sensor, rewards } = body;
        let draft = self.draft((states, actions, observations), [&transitions, &sensor], rewards, limits);
        let Some(draft) = faults.note(draft) else { return Err(faults) };
        let (states, lines) = (draft.spaces.states.count(), [transitions.lines(), sensor.lines()]);
        draft.check_with(faults, |part, message| {
            let line = match part {
                Part::Discount => self.discount.map(|discount| discount.1),
                Part::Start => self.start.map(|start| start.1.line()),
                Part::Transitions(row) | Part::Observations(row) => {
                    let is_sensor = matches!(part, Part::Observations(_));
                    let (action, state) = (Action::new(row / states), State::new(row % states));
                    let covers = |broken: &BrokenRows| {
                        broken.is_sensor == is_sensor
                            && broken.action.is_none_or(|one| one == action)
                            && broken.state.is_none_or(|one| one == state)
                    };
                    let line = lines[usize::from(is_sensor)](row);
                    // A statement that was not understood may have been meant for any row that has no entry.
                    if self.broken.iter().any(covers) || has_broken_statement && line.is_none() {
                        return None;
                    }
                    line
                }
            };
            Some(Fault { message, place: Place { pointer: None, line } })
        })
    }

    fn draft(
        &self,
        (states, actions, observations): (Declared<State>, Declared<Action>, Declared<Observation>),
        [transitions, sensor]: [&Overlay; 2],
        rewards: Vec<RewardRule>,
        limits: Limits,
    ) -> Result<Draft, Fault> {
        let (discount, _) = self.discount.ok_or_else(|| Fault::new("the file has no \"discount:\" line"))?;
        let count = states.space.count();
        let start = match self.start {
            Some((form, lexer)) => preamble::start(form, lexer, &states)?,
            None => vec![1.0 / count as f64; count],
        };
        // Adding zero turns the −0 of a negated cost into 0.
        let signed = |rule: RewardRule| RewardRule { reward: rule.reward * self.sign.unwrap_or(1.0) + 0.0, ..rule };
        let draft = Draft {
            transitions: transitions.resolve("transitions", &start, limits)?,
            observations: sensor.resolve("observations", &start, limits)?,
            rewards: rewards.into_iter().map(signed).collect(),
            spaces: Spaces::new(states.space, actions.space, observations.space),
            discount,
            start,
        };
        limits::check_rewards(&draft)?;
        Ok(draft)
    }
}

fn read_sign(lexer: &mut Lexer) -> Result<f64, Fault> {
    if lexer.keyword("reward") || lexer.keyword("rewards") {
        Ok(1.0)
    } else if lexer.keyword("cost") || lexer.keyword("costs") {
        Ok(-1.0)
    } else {
        Err(lexer.expected("\"reward\" or \"cost\""))
    }
}

#[cold]
fn not_understood(statement: &Lexer) -> Fault {
    let word = statement.peek();
    let message = if word.is_empty() {
        format!("a colon after {} is not understood", quote(statement.line_so_far()))
    } else if statement.at_end_of_list() {
        // A list of names swallows all but the last word of an unknown heading, so quote from the line's start.
        let hint = suggestion(word, HEADS[3..].iter().copied());
        format!("the statement {} is not understood{hint}", quote(statement.line_so_far()))
    } else if { *statement }.number().is_some() {
        format!("the number {} is one more than the statement before it takes", quote(word))
    } else {
        format!("{} is not understood: expected a statement such as \"T:\", or # before a comment", quote(word))
    };
    Fault::on_line(statement.line(), message)
}

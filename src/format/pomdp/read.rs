//! Reads a `.pomdp` file, statement by statement.

use super::entries::Body;
use super::lexer::Lexer;
use super::preamble::{self, Declared, StartForm};
use crate::format::{limits, quote};
use crate::pomdp::{Action, Draft, Fault, Faults, Model, Observation, RewardRule, Spaces, State, nearest};

const HEADS: [&str; 9] = ["T", "O", "R", "discount", "values", "states", "actions", "observations", "start"];
/// Reading stops after this many broken statements: the rest of such a file says nothing new.
const MOST_FAULTS: usize = 20;

/// Reads a model, or lists what is wrong with it.
pub fn read(text: &str) -> Result<Model, Faults> {
    let (mut lexer, mut file, mut faults) = (Lexer::new(text), File::default(), Faults::default());
    while !lexer.is_done() {
        let statement = lexer;
        if let Err(fault) = file.read_statement(&mut lexer) {
            faults.push(fault);
            // Without the spaces, every later entry would be a fault too.
            if file.body.is_none() || faults.listed().len() == MOST_FAULTS {
                break;
            }
            lexer = next_statement(statement);
        }
    }
    faults.or(file)?.finish()
}

/// The first known statement on a later line.
fn next_statement(mut lexer: Lexer) -> Lexer {
    let mut line = lexer.line();
    while !lexer.is_done() {
        if lexer.line() > line && HEADS.contains(&lexer.peek()) && lexer.at_end_of_list() {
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
    discount: Option<f64>,
    /// −1 for costs.
    sign: Option<f64>,
    /// Read last, since it may come before the states.
    start: Option<(StartForm, Lexer<'a>)>,
    states: Option<Declared<State>>,
    actions: Option<Declared<Action>>,
    observations: Option<Declared<Observation>>,
    /// Takes the three spaces over at the first entry.
    body: Option<Body>,
}

impl<'a> File<'a> {
    #[inline]
    fn read_statement(&mut self, lexer: &mut Lexer<'a>) -> Result<(), Fault> {
        let statement = *lexer;
        let read_entry = match lexer.word() {
            "T" | "t" => Body::read_transition,
            "O" | "o" => Body::read_observation,
            "R" | "r" => Body::read_reward,
            _ => return self.read_declaration(statement, lexer),
        };
        if !lexer.colon() {
            return Err(lexer.expected("a colon"));
        }
        match &mut self.body {
            Some(body) => read_entry(body, lexer),
            None => {
                let too_early = |fault: Fault| Fault::on_line(statement.line(), fault.message);
                let body = self.take_spaces().map_err(too_early)?;
                read_entry(self.body.insert(body), lexer)
            }
        }
    }

    fn read_declaration(&mut self, statement: Lexer<'a>, lexer: &mut Lexer<'a>) -> Result<(), Fault> {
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
            "discount" => self.discount.replace(lexer.number().ok_or_else(|| lexer.expected("a discount"))?).is_some(),
            "values" => self.sign.replace(read_sign(lexer)?).is_some(),
            "states" => has_body || self.states.replace(Declared::read(lexer, limits::STATES)?).is_some(),
            "actions" => has_body || self.actions.replace(Declared::read(lexer, limits::ACTIONS)?).is_some(),
            "observations" => {
                has_body || self.observations.replace(Declared::read(lexer, limits::OBSERVATIONS)?).is_some()
            }
            _ => {
                let repeated = self.start.replace((form, *lexer)).is_some();
                lexer.list().for_each(drop);
                repeated
            }
        };
        if repeated { Err(Fault::on_line(statement.line(), format!("{head:?} is given twice"))) } else { Ok(()) }
    }

    fn take_spaces(&mut self) -> Result<Body, Fault> {
        let missing = |head: &str| Fault::new(format!("the file must declare \"{head}:\" before its entries"));
        Body::new(
            self.states.take().ok_or_else(|| missing("states"))?,
            self.actions.take().ok_or_else(|| missing("actions"))?,
            self.observations.take().ok_or_else(|| missing("observations"))?,
        )
    }

    fn finish(mut self) -> Result<Model, Faults> {
        let body = match self.body.take() {
            Some(body) => body,
            None => self.take_spaces()?,
        };
        let discount = self.discount.ok_or_else(|| Fault::new("the file has no \"discount:\" line"))?;
        let states = body.states.space.count();
        let start = match self.start {
            Some((form, lexer)) => preamble::start(form, lexer, &body.states)?,
            None => vec![1.0 / states as f64; states],
        };
        // Adding zero turns the −0 of a negated cost into 0.
        let signed = |rule: RewardRule| RewardRule { reward: rule.reward * self.sign.unwrap_or(1.0) + 0.0, ..rule };
        let draft = Draft {
            transitions: body.transitions.resolve("transitions", &start)?,
            observations: body.sensor.resolve("observations", &start)?,
            rewards: body.rewards.into_iter().map(signed).collect(),
            spaces: Spaces {
                states: body.states.space,
                actions: body.actions.space,
                observations: body.observations.space,
            },
            discount,
            start,
        };
        limits::check_rewards(&draft)?;
        draft.check()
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
        let hint = nearest(word, HEADS[3..].iter().copied()).map(|head| format!("; did you mean {head:?}?"));
        format!("the statement {} is not understood{}", quote(statement.line_so_far()), hint.unwrap_or_default())
    } else if { *statement }.number().is_some() {
        format!("the number {} is one more than the statement before it takes", quote(word))
    } else {
        format!("{} is not understood: expected a statement such as \"T:\", or # before a comment", quote(word))
    };
    Fault::on_line(statement.line(), message)
}

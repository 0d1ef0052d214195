//! The declarations of the three spaces, and the start belief.

use super::NAMES_COMMENT;
use super::lexer::Lexer;
use crate::format::limits::{self, Limits};
use crate::format::quote;
use crate::pomdp::{Element, Fault, Space, State, nearest};

/// A space, and how entries refer to its members.
pub struct Declared<E> {
    pub space: Space<E>,
    /// Whether the file gave names, rather than a count.
    named: bool,
    /// Whether digits are an index. Once any name is made of digits, they never are.
    indexed: bool,
}

impl<E: Element> Declared<E> {
    /// Reads a count or a list of names.
    pub fn read(lexer: &mut Lexer, limit: usize, limits: Limits) -> Result<Self, Fault> {
        let line = lexer.line();
        let on_line = |message: String| Fault::on_line(line, message);
        let check = |count| limits::check(&format!("{}s", E::NOUN), count, limit).map_err(|f| on_line(f.message));
        let first = *lexer;
        let count = lexer.list().count();
        let mut names = first;
        if count != 1 || names.number().is_none() {
            check(count)?;
            let space = limits.space({ first }.list()).map_err(on_line)?;
            let indexed = !space.names().iter().any(|name| is_digits(name));
            return Ok(Self { space, named: true, indexed });
        }
        if !is_digits(first.peek()) {
            return Err(first.expected(&format!("a whole number of {}s, or their names", E::NOUN)));
        }
        let count = first.peek().parse().map_err(|_| first.expected(&format!("at most {limit} {}s", E::NOUN)))?;
        check(count)?;
        let space = match first.comments_after_word().find_map(|comment| comment.strip_prefix(NAMES_COMMENT)) {
            None => Space::counted(count),
            Some(json) => match serde_json::from_str::<Vec<String>>(json) {
                Ok(names) if names.len() == count => limits.space(names),
                _ => Err(format!("{NAMES_COMMENT} must be followed by a JSON array of {count} strings")),
            },
        };
        Ok(Self { space: space.map_err(on_line)?, named: false, indexed: true })
    }

    /// Reads one member, or `None` for the wildcard.
    #[inline(always)]
    pub fn member_or_any(&self, lexer: &mut Lexer) -> Result<Option<E>, Fault> {
        if let Some(index) = self.indexed.then(|| lexer.index_below(self.space.count())).flatten() {
            return Ok(Some(E::new(index)));
        }
        let before = *lexer;
        match lexer.word() {
            "*" => Ok(None),
            word => self.named.then(|| self.space.get(word)).flatten().map(Some).ok_or_else(|| self.unknown(&before)),
        }
    }

    /// Reads the member that a broken statement probably means, or `None` if it could be any.
    pub fn probable_member(&self, lexer: &mut Lexer) -> Option<E> {
        let (word, names) = (lexer.peek(), self.space.names().iter().map(String::as_str));
        let member = self.member_or_any(lexer);
        member.unwrap_or_else(|_| self.space.get(nearest(word, names).filter(|_| self.named)?))
    }

    #[cold]
    fn unknown(&self, lexer: &Lexer) -> Fault {
        match self.space.find(lexer.peek()) {
            Err(message) if self.named && !lexer.peek().is_empty() => Fault::on_line(lexer.line(), message),
            _ if self.named => lexer.expected(&format!("the name of one {}", E::NOUN)),
            _ => lexer.expected(&format!("the number of one {}, from 0 to {}", E::NOUN, self.space.count() - 1)),
        }
    }
}

fn is_digits(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Which statement gave the start belief.
#[derive(Clone, Copy, PartialEq)]
pub enum StartForm {
    Plain,
    Include,
    Exclude,
}

/// Reads the start belief, as one probability for each state.
pub fn start(form: StartForm, mut lexer: Lexer, states: &Declared<State>) -> Result<Vec<f64>, Fault> {
    let count = states.space.count();
    if lexer.at_end_of_list() {
        return Err(lexer.expected("a start belief"));
    }
    if form != StartForm::Plain {
        return uniform_over(lexer, states, form == StartForm::Include);
    }
    let first = lexer;
    let words = { first }.list().count();
    if words == 1 && states.space.get(first.peek()).is_none() && lexer.keyword("uniform") {
        return Ok(vec![1.0 / count as f64; count]);
    }
    let numbers: Vec<f64> = std::iter::from_fn(|| lexer.number()).take(words).collect();
    let all_names = states.named && { first }.list().all(|word| states.space.get(word).is_some());
    let one_index = words == 1 && states.indexed && { first }.index_below(count).is_some();
    let is_vector = numbers.len() == count && words == count;
    // Where states are named with digits, "0 1" is both. The grammar says probabilities.
    let could_be_distribution = is_vector && numbers.iter().sum::<f64>() <= 1.0;
    if numbers.is_empty() || one_index || (all_names && (words == 1 || !could_be_distribution)) {
        uniform_over(first, states, true)
    } else if is_vector {
        Ok(numbers)
    } else if numbers.len() < words.min(count) {
        Err(lexer.expected("a probability of the start belief"))
    } else {
        let message = format!("the start belief has {words} entries from {}, for {count} states", quote(first.peek()));
        Err(Fault::on_line(first.line(), message))
    }
}

/// The uniform distribution over the listed states, or over the others.
fn uniform_over(mut lexer: Lexer, states: &Declared<State>, listed: bool) -> Result<Vec<f64>, Fault> {
    let mut chosen = vec![!listed; states.space.count()];
    while !lexer.at_end_of_list() {
        let before = lexer;
        let state = states.member_or_any(&mut lexer)?.ok_or_else(|| before.expected("a state"))?;
        chosen[state.index()] = listed;
    }
    let count = chosen.iter().filter(|&&chosen| chosen).count();
    Ok(chosen.into_iter().map(|chosen| if chosen { 1.0 / count as f64 } else { 0.0 }).collect())
}

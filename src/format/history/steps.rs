//! Which step each of an episode's rows is, and the steps that lie between them.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::conventions::Conventions;
use super::{Event, Note, Record, Start};
use crate::format::evidence::MOST_SOURCES;
use crate::learn::{Answer, Percept};
use crate::pomdp::{Action, Fault, State};

/// The most steps that a file's gaps may be filled with. Far more mean a step length in the wrong unit.
const MOST_FILLED: f64 = 5e6;
pub(super) const NO_SENSOR: &str = "an observation of the start state needs the action whose sensor gave it; \
    put it in a column start_observation, with that action in start_sensor";

/// All that a file has of one episode.
pub(super) struct Episode {
    pub id: Arc<str>,
    /// Its first line.
    pub line: usize,
    pub start: Start,
    /// Any of its rows may name this.
    pub unit: Option<Arc<str>>,
    /// When it began, on the file's scale.
    pub time: Option<f64>,
    pub rows: Vec<ResolvedRow>,
}

/// What one row says, with its names looked up.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ResolvedRow {
    pub line: usize,
    pub step: Option<u32>,
    /// On the file's scale.
    pub time: Option<f64>,
    pub answer: Option<Box<(Option<String>, Answer)>>,
    pub action: Option<Action>,
    pub percept: Percept,
    pub next_state: Option<State>,
    pub reward: Option<f64>,
    pub done: bool,
    pub advised: Option<Action>,
    pub probability: Option<f64>,
    pub overall: Option<u64>,
    pub note: Note,
}

impl ResolvedRow {
    /// Whether it has a next state, a reward or an end, which only an action can bring.
    fn has_effects(&self) -> bool {
        self.next_state.is_some() || self.reward.is_some_and(|reward| reward != 0.0) || self.done
    }
}

/// Turns episodes into records.
pub(super) struct Steps {
    conventions: Conventions,
    /// Whether the file has observations, and names no action at all.
    is_passive: bool,
    filled: f64,
    /// The lines of rows that were moved on because their step was taken.
    pub crowded: Vec<usize>,
    pub ready: VecDeque<(usize, Record)>,
}

/// How far one episode has come.
struct Cursor {
    id: Arc<str>,
    start: Start,
    /// The time of step 0.
    origin: Option<f64>,
    steps: u32,
    done: bool,
    sources: HashMap<u32, HashSet<String>>,
}

impl Steps {
    pub fn new(conventions: Conventions, episodes: &[Episode]) -> Self {
        let rows = || episodes.iter().flat_map(|episode| &episode.rows);
        let is_passive = rows().all(|row| row.action.is_none()) && rows().any(|row| row.percept != Percept::Missing);
        Self { conventions, is_passive, filled: 0.0, crowded: Vec::new(), ready: VecDeque::new() }
    }

    /// Makes one episode's records ready, once all earlier ones have been taken. It stops at a bad row.
    pub fn add(
        &mut self,
        Episode { id, line, mut start, unit, time, mut rows }: Episode,
    ) -> Result<(), (usize, Fault)> {
        start.mission.unit = unit;
        let length = self.conventions.step_length.map(|length| length.value);
        if length.is_some() {
            rows.dedup_by(|row, earlier| {
                row.time == earlier.time && ResolvedRow { line: earlier.line, ..row.clone() } == *earlier
            });
        }
        // A first row tells of the end of step 0 if it names an action, or has a percept that no start can hold.
        let is_step =
            |row: &ResolvedRow| row.action.is_some() || matches!(row.percept, Percept::Soft(_) | Percept::Read(_));
        let before_first = |row: &ResolvedRow| Some(row.time? - length.filter(|_| is_step(row)).unwrap_or(0.0));
        let origin = time.or_else(|| before_first(rows.first()?));
        let mut cursor = Cursor { id, start, origin, steps: 0, done: false, sources: HashMap::default() };
        self.ready.reserve(rows.len() + 1);
        let mut last = line;
        let added = rows.into_iter().try_for_each(|row| {
            last = row.line;
            self.add_row(&mut cursor, row)
        });
        let until = self.conventions.until.filter(|_| !cursor.done).and_then(|until| self.step_at(&cursor, until));
        let ended = added.and_then(|()| until.map_or(Ok(()), |step| self.fill(&mut cursor, step, last)));
        self.ready.push_front((line, Record { episode: cursor.id, step: 0, event: Event::Start(cursor.start) }));
        ended.map_err(|fault| (last, fault))
    }

    /// The step that an episode has reached at a time, given a step length.
    fn step_at(&self, cursor: &Cursor, time: f64) -> Option<f64> {
        Some(((time - cursor.origin?) / self.conventions.step_length?.value).round())
    }

    fn add_row(&mut self, cursor: &mut Cursor, mut row: ResolvedRow) -> Result<(), Fault> {
        let due = self.conventions.step_length.map(|_| match row.time.and_then(|time| self.step_at(cursor, time)) {
            None => Err(Fault::at("/time", "with a step length, every row needs a time or a date")),
            Some(..0.0) => Err(Fault::at("/time", "it is before the episode's start_time")),
            Some(due) => Ok(due),
        });
        let due = due.transpose()?;
        let is_first = due.map_or(!self.is_passive, |due| due == 0.0) && row.step.unwrap_or(cursor.steps) == 0;
        if is_first && row.action.is_none() && !row.has_effects() {
            self.observe_start(cursor, &mut row)?;
        }
        let is_unnamed_step = row.percept != Percept::Missing || row.has_effects() || self.is_passive && due.is_none();
        let action = match (row.action, is_unnamed_step) {
            (None, true) => Some(self.conventions.idle.ok_or_else(|| self.no_action())?),
            (named, _) => named,
        };
        if let Some(due) = due {
            let before = due - f64::from(action.is_some());
            self.crowded.extend((action.is_some() && before < cursor.steps.into()).then_some(row.line));
            self.fill(cursor, before, row.line)?;
        }
        let (line, step) = (row.line, row.step.unwrap_or(cursor.steps));
        let ResolvedRow { percept, reward, done, advised, probability, overall, note, .. } = row;
        let taken =
            action.map(|action| Event::Step { action, percept, reward, done, advised, probability, overall, note });
        // Where nobody acts, a row's state is the one that gave its observation.
        let answered = step + u32::from(self.is_passive && taken.is_some());
        if let Some((source, answer)) = row.answer.map(|answer| *answer) {
            self.answer(cursor, (line, answered), source, answer)?;
        }
        if let Some(event) = taken {
            self.ready.push_back((line, Record { episode: cursor.id.clone(), step, event }));
            (cursor.steps, cursor.done) = (cursor.steps + 1, cursor.done || done);
        }
        let sure = row.next_state.map(Answer::sure);
        sure.map_or(Ok(()), |answer| self.answer(cursor, (line, step + 1), None, answer))
    }

    /// Takes a row's observation, time and notes for those of the start.
    fn observe_start(&self, cursor: &mut Cursor, row: &mut ResolvedRow) -> Result<(), Fault> {
        if let Percept::Seen(seen) = row.percept {
            let sensor = self.conventions.start_sensor.ok_or_else(|| Fault::at("/action", NO_SENSOR))?;
            if cursor.start.seen.get_or_insert((sensor, seen)).1 != seen {
                return Ok(());
            }
            row.percept = Percept::Missing;
        }
        if row.percept == Percept::Missing && cursor.start.note == Note::default() && row.step.is_none() {
            cursor.start.note = std::mem::take(&mut row.note);
        }
        Ok(())
    }

    fn no_action(&self) -> Fault {
        let advice = match self.is_passive {
            true => "the model has several, so name the idle action that was taken throughout",
            false => {
                "an observation, reward or end belongs in the row of the action before it, unless an idle action is named"
            }
        };
        Fault::at("/action", format!("the action is missing; {advice}"))
    }

    /// Adds idle steps with no observation until the episode has reached `step`.
    fn fill(&mut self, cursor: &mut Cursor, step: f64, line: usize) -> Result<(), Fault> {
        let gap = step - f64::from(cursor.steps);
        if gap <= 0.0 {
            return Ok(());
        } else if self.filled + gap > MOST_FILLED {
            let cause = format!("the gaps up to here come to more than {MOST_FILLED} steps; use a longer step length");
            return Err(Fault::at("/time", cause));
        }
        let cause = "there is a gap beside this row, so name the idle action that is taken in gaps";
        let action = self.conventions.idle.ok_or_else(|| Fault::at("/time", cause))?;
        let (percept, note) = (Percept::Missing, Note::default());
        let idle = Event::Step {
            action,
            percept,
            reward: None,
            done: false,
            advised: None,
            probability: None,
            overall: None,
            note,
        };
        let record = |step| (line, Record { episode: cursor.id.clone(), step, event: idle.clone() });
        self.ready.extend((cursor.steps..step as u32).map(record));
        (cursor.steps, self.filled) = (step as u32, self.filled + gap);
        Ok(())
    }

    fn answer(
        &mut self,
        cursor: &mut Cursor,
        (line, step): (usize, u32),
        source: Option<String>,
        answer: Answer,
    ) -> Result<(), Fault> {
        let sources = cursor.sources.entry(step).or_default();
        sources.insert(source.clone().unwrap_or_default());
        if sources.len() > MOST_SOURCES {
            return Err(Fault::at("/source", format!("at most {MOST_SOURCES} sources may answer for one step")));
        }
        self.ready
            .push_back((line, Record { episode: cursor.id.clone(), step, event: Event::Answer { source, answer } }));
        Ok(())
    }
}

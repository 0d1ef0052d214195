//! The short form of a prior: each row of the model is a guess.

use foldhash::{HashMap, HashSet};

use super::sensors::SensorRows;
use super::{GREATEST_COUNT, Guessed, LEAST_COUNT, Parts, PriorSpec, PriorTable, Tie, cells, row_name};
use crate::format::json::{each, member};
use crate::format::select::Selection;
use crate::learn::{Dirichlet, Row, RowKey, Trust};
use crate::pomdp::{Element, Fault, Faults, Model, Spaces};

/// The steps that a guess counts for if the prior gives no strength. `smoothed` starts from this, and `classic`
/// keeps it.
const DEFAULT_STRENGTH: f64 = 10.0;

pub(super) struct Guess<'a> {
    strength: f64,
    pub trust: Trust,
    /// Whether an outcome that the guess gives zero may become possible, if the data show it.
    open: bool,
    tables: Vec<PriorTable>,
    pub unseen: f64,
    tied: bool,
    /// Each state's group, if there are groups.
    groups: Option<Vec<Option<&'a str>>>,
}

impl<'a> Guess<'a> {
    /// `None` if the rows that no Dirichlet names are certain.
    pub fn of(spec: &'a PriorSpec, spaces: &Spaces) -> Result<Option<Self>, Faults> {
        let mut faults = Faults::default();
        let guessing = spec.dirichlets.is_none() || spec.learn.is_some();
        let Some(strength) = spec.strength.or(guessing.then_some(DEFAULT_STRENGTH)) else {
            let given = [spec.tie.is_some(), spec.groups.is_some(), spec.unseen.is_some()];
            for (field, _) in ["tie", "groups", "unseen"].iter().zip(given).filter(|field| field.1) {
                faults.push(Fault::at(
                    format!("/{field}"),
                    format!("beside dirichlets, {field} needs a strength, or tables to learn"),
                ));
            }
            return faults.or(None);
        };
        if !(strength > 0.0 && strength <= GREATEST_COUNT) {
            faults.push(Fault::at("/strength", format!("strength must be above 0 and at most {GREATEST_COUNT:e}")));
        }
        let (unseen, tied) = (spec.unseen.unwrap_or(0.0), spec.tie == Some(Tie::EqualRows));
        if !(0.0..1.0).contains(&unseen) {
            faults.push(Fault::at("/unseen", "unseen must be at least 0 and below 1"));
        }
        if spec.groups.is_some() && !tied {
            faults.push(Fault::at("/groups", r#"groups go only with "tie": "equal_rows""#));
        }
        let groups = spec.groups.as_ref().and_then(|groups| faults.note(group_of_each(spaces, groups.iter())));
        let learned = spec.learn.as_deref().unwrap_or(&[Guessed::Transitions, Guessed::Observations]);
        let tables = [
            (Guessed::Transitions, PriorTable::Transitions),
            (Guessed::Observations, PriorTable::Observations),
            (Guessed::Start, PriorTable::Start),
        ];
        let tables = tables.into_iter().filter(|own| learned.contains(&own.0)).map(|own| own.1).collect();
        let trust = if spec.strength.is_some() { Trust::Stated } else { Trust::Learned };
        faults.or(Some(Self { strength, trust, open: spec.unseen.is_none(), tables, unseen, tied, groups }))
    }

    pub fn add(&self, parts: &mut Parts, model: &Model) -> Result<(), Fault> {
        let spaces = model.spaces();
        let explicit: HashSet<RowKey> = parts.rows.iter().map(|row| row.key).collect();
        let (mut ties, mut sensors) = (HashMap::default(), SensorRows::of(model));
        let keys = self.tables.iter().flat_map(|table| table.keys(spaces));
        for key in keys.filter(|key| !explicit.contains(key)) {
            parts.open.extend(self.open.then_some(key));
            if let (Some(sensors), RowKey::Observation(..)) = (&mut sensors, key) {
                sensors.add(parts, self, key)?;
                continue;
            }
            let guess = cells(model, key);
            let all = PriorTable::of(key).0.outcomes(spaces).len();
            let zeros = if self.unseen > 0.0 { all - guess.len() } else { 0 };
            if guess.len() + zeros == 1 {
                continue;
            }
            let row = GuessedRow { spaces, key, guess, zeros };
            let row = match self.scope(key) {
                Some(scope) => self.tied_row(parts, row, &scope, &mut ties)?,
                None => self.own_row(parts, row)?,
            };
            parts.rows.push(row);
        }
        make_names_unique(&mut parts.dirichlets);
        Ok(())
    }

    /// The name of the set of rows that this one may be tied with: its table, or its group within that table.
    pub fn scope(&self, key: RowKey) -> Option<String> {
        let (table, place) = PriorTable::of(key);
        let (_, state) = place.filter(|_| self.tied)?;
        match &self.groups {
            Some(groups) => Some(format!("{} in {}", table.name(), groups[state.index()]?)),
            None => Some(table.name().into()),
        }
    }

    fn own_row(&self, parts: &mut Parts, row: GuessedRow) -> Result<Row, Fault> {
        let size = row.guess.len() + row.zeros;
        parts.reserve(size, size)?;
        let unseen = std::iter::repeat_n(self.count(self.unseen / row.zeros as f64), row.zeros);
        let counts = self.seen_counts(&row).chain(unseen).collect();
        let outcomes: Vec<u32> = row.guess.iter().map(|cell| cell.0).chain(row.unseen()).collect();
        let (name, components) = (row_name(row.spaces, row.key), row.names(&outcomes));
        Ok(Row {
            key: row.key,
            factors: vec![push(parts, Dirichlet { name, counts, components, trust: self.trust })],
            outcomes,
        })
    }

    /// Tied rows share the chance of an unseen outcome. Which one it is has nothing in common
    /// between them, so each row learns that with a second Dirichlet of its own.
    fn tied_row(
        &self,
        parts: &mut Parts,
        mut row: GuessedRow,
        scope: &str,
        ties: &mut HashMap<String, usize>,
    ) -> Result<Row, Fault> {
        let numbers = signature(&mut row.guess);
        let shared_size = row.guess.len() + row.zeros.min(1);
        let name = format!("{scope} like {numbers}");
        let shared = match ties.get(&name) {
            Some(&shared) => shared,
            None => {
                parts.reserve(shared_size, 0)?;
                let counts = self.seen_counts(&row).chain((row.zeros > 0).then(|| self.count(self.unseen))).collect();
                let shared = push(
                    parts,
                    Dirichlet { name: shortened(&name), counts, components: Vec::new(), trust: self.trust },
                );
                *ties.entry(name).or_insert(shared)
            }
        };
        let ways = row.zeros.max(1);
        parts.reserve(row.zeros, shared_size * ways * ways.min(2))?;
        let unseen: Vec<u32> = row.unseen().collect();
        let mut factors = vec![shared];
        if ways > 1 {
            let name = format!("{} unseen", row_name(row.spaces, row.key));
            let counts = vec![1.0 / ways as f64; ways];
            factors.push(push(parts, Dirichlet { name, counts, components: row.names(&unseen), trust: Trust::Stated }));
        }
        let outcomes = row.guess.iter().flat_map(|cell| std::iter::repeat_n(cell.0, ways)).chain(unseen).collect();
        Ok(Row { key: row.key, factors, outcomes })
    }

    fn seen_counts(&self, row: &GuessedRow) -> impl Iterator<Item = f64> {
        let kept = if row.zeros > 0 { 1.0 - self.unseen } else { 1.0 };
        row.guess.iter().map(move |cell| self.count(kept * cell.1))
    }

    pub fn count(&self, share: f64) -> f64 {
        (self.strength * share).clamp(LEAST_COUNT, GREATEST_COUNT)
    }
}

/// One row of the model.
struct GuessedRow<'a> {
    spaces: &'a Spaces,
    key: RowKey,
    guess: Vec<(u32, f64)>,
    /// How many outcomes share the `unseen` part.
    zeros: usize,
}

impl GuessedRow<'_> {
    fn unseen(&self) -> impl Iterator<Item = u32> {
        let seen: HashSet<u32> = self.guess.iter().take(self.zeros * self.guess.len()).map(|cell| cell.0).collect();
        (0..).filter(move |outcome| !seen.contains(outcome)).take(self.zeros)
    }

    fn names(&self, outcomes: &[u32]) -> Vec<String> {
        let names = PriorTable::of(self.key).0.outcomes(self.spaces);
        outcomes.iter().map(|&outcome| names[outcome as usize].clone()).collect()
    }
}

pub(super) fn push(parts: &mut Parts, dirichlet: Dirichlet) -> usize {
    parts.dirichlets.push(dirichlet);
    parts.dirichlets.len() - 1
}

fn group_of_each<'a>(
    spaces: &Spaces,
    groups: impl Iterator<Item = (&'a String, &'a Vec<String>)>,
) -> Result<Vec<Option<&'a str>>, Faults> {
    let (mut group_of, mut faults) = (vec![None; spaces.states.count()], Faults::default());
    each(&mut faults, groups, |_, (group, names)| -> Result<(), Faults> {
        let pointer = member("/groups", group);
        let states = Selection::listed(&spaces.states, names).map_err(|found| found.under(&pointer))?;
        let clash = states.iter().find_map(|state| Some((state, group_of[state.index()].replace(group.as_str())?)));
        let Some((state, other)) = clash else { return Ok(()) };
        let state = spaces.states.name(state);
        Err(Fault::at(pointer, format!("the state {state:?} is in the group {other:?} too")).into())
    });
    faults.or(group_of)
}

/// Puts a row's likeliest outcomes first, and spells its numbers to four digits, as in `0.8 0.1x2`.
/// Rows with the same numbers in any order get the same text.
pub(crate) fn signature(row: &mut [(u32, f64)]) -> String {
    // Typed numbers often end in 5, where the last bit of a sum would decide the rounding.
    const NUDGE: f64 = 1.0 + 3e-10;
    let rounded = |p: f64| {
        let scale = 10f64.powi(3 - (p * NUDGE).log10().floor().max(-18.0) as i32);
        (p * NUDGE * scale).round() / scale
    };
    row.sort_by(|a, b| rounded(b.1).total_cmp(&rounded(a.1)));
    let runs = row.chunk_by(|a, b| rounded(a.1) == rounded(b.1)).map(|run| match run.len() {
        1 => rounded(run[0].1).to_string(),
        times => format!("{}x{times}", rounded(run[0].1)),
    });
    runs.collect::<Vec<_>>().join(" ")
}

/// A long name's start, and a fingerprint (FNV-1a) that keeps it apart from others.
pub(super) fn shortened(name: &str) -> String {
    const LONGEST: usize = 72;
    if name.len() <= LONGEST {
        return name.into();
    }
    let fingerprint = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ byte as u32).wrapping_mul(0x0100_0193));
    format!("{}... {fingerprint:08x}", &name[..name.floor_char_boundary(LONGEST - 12)])
}

/// A made-up name can equal a given one, or another made from names that hold a slash.
fn make_names_unique(dirichlets: &mut [Dirichlet]) {
    let mut taken = HashSet::default();
    for (at, dirichlet) in dirichlets.iter_mut().enumerate() {
        while !taken.insert(dirichlet.name.clone()) {
            dirichlet.name += &format!(" ({at})");
        }
    }
}

//! Priors that hide a model's numbers, so that any model can serve as a world to learn.

use foldhash::HashMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::format::prior::{PriorTable, cells, row_name, signature};
use crate::learn::{Dirichlet, Prior, Row};
use crate::pomdp::Model;

/// A uniform row with more outcomes than this is taken for a restart, which a designer knows.
const WIDEST_UNCERTAIN_UNIFORM: usize = 8;
/// How far a uniform row's probabilities may differ through rounding.
const ROUNDING: f64 = 1e-4;

/// What the learner is told of the transitions and observations. It always knows the rewards and the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Knowledge {
    /// Nothing of any row.
    Blank,
    /// Which outcomes can occur. Rows with one outcome, and restarts, are certain.
    Support,
    /// As `support`, and which rows hold the same numbers.
    Tied,
}

impl Knowledge {
    /// The most counts that [`hide_numbers`] makes, to be checked before it is called.
    pub fn most_counts(self, model: &Model) -> usize {
        let spaces = model.spaces();
        match self {
            Self::Blank => spaces.rows().saturating_mul(spaces.states.count() + spaces.observations.count()),
            _ => model.transitions().outcomes().len() + model.observations().outcomes().len(),
        }
    }
}

/// Flat Dirichlets in place of the model's probabilities.
pub fn hide_numbers(model: &Model, knowledge: Knowledge) -> Prior {
    let spaces = model.spaces();
    let (mut dirichlets, mut rows) = (Vec::new(), Vec::new());
    let mut ties = HashMap::default();
    for table in [PriorTable::Transitions, PriorTable::Observations] {
        for key in table.keys(spaces) {
            let mut row = cells(model, key);
            let mut factor = dirichlets.len();
            match knowledge {
                Knowledge::Blank => row = (0..table.outcomes(spaces).len() as u32).map(|at| (at, 0.0)).collect(),
                _ if is_known(&row) => continue,
                Knowledge::Support => {}
                Knowledge::Tied => {
                    factor = *ties.entry((table, signature(&mut row))).or_insert(factor);
                    // Alike for all rows of a tie, and no hint of which component is the likeliest.
                    row.shuffle(&mut ChaCha8Rng::seed_from_u64(factor as u64));
                }
            }
            if factor == dirichlets.len() {
                let (name, counts) = (row_name(spaces, key), vec![1.0; row.len()]);
                dirichlets.push(Dirichlet { name, counts, ..Dirichlet::default() });
            }
            rows.push(Row { key, factors: vec![factor], outcomes: row.iter().map(|cell| cell.0).collect() });
        }
    }
    Prior::new(model, dirichlets, rows)
}

fn is_known(row: &[(u32, f64)]) -> bool {
    let uniform = || row.iter().all(|cell| (cell.1 - row[0].1).abs() < ROUNDING);
    row.len() == 1 || row.len() > WIDEST_UNCERTAIN_UNIFORM && uniform()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::worlds::named;

    fn counts(world: &str, knowledge: Knowledge) -> usize {
        hide_numbers(&named(world).unwrap().truth, knowledge).counts().len()
    }

    #[test]
    fn more_knowledge_leaves_fewer_counts() {
        let tiger = [Knowledge::Blank, Knowledge::Support, Knowledge::Tied].map(|knowledge| counts("tiger", knowledge));
        assert_eq!(tiger, [24, 20, 6]);
        assert_eq!(counts("hide", Knowledge::Tied), 52);
        assert_eq!(counts("cheese", Knowledge::Support), 0, "the restart is known, and the rest is deterministic");
    }

    #[test]
    fn one_set_of_probabilities_fits_all_rows_of_a_tie() {
        let truth = named("hallway").unwrap().truth;
        let prior = hide_numbers(&truth, Knowledge::Tied);
        let mut first_seen = HashMap::default();
        for row in prior.rows() {
            let real: HashMap<u32, f64> = cells(&truth, row.key).into_iter().collect();
            let chances: Vec<f32> = row.outcomes.iter().map(|outcome| real[outcome] as f32).collect();
            assert_eq!(*first_seen.entry(row.factors[0]).or_insert(chances.clone()), chances);
        }
        assert!(first_seen.len() < 20);
        assert!(first_seen.values().any(|chances| chances[0] < chances[1]), "the order gives the likeliest away");
    }
}

//! Whether a model explains the data, and where it does not.
//!
//! If the model is right, then after any context an observation comes about as often as the filter
//! forecast. A context is the action, with none, one or two of the steps before it. Each pair of
//! context and observation is tested by its binomial deviance, with Bonferroni's correction.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::learn::data::{EpisodeKey, Move, Percept, Segment, Spot};
use crate::learn::filter::{Likelihood, Links};
use crate::pomdp::{Action, Element, Observation, Spaces, State};

/// The log of one over the chance that a model which is right gets a warning.
const SIGNIFICANCE: f64 = 7.0;
/// A forecast that is off by less than this probability is good enough, however sure the error.
const TOLERANCE: f64 = 0.05;
/// Rarer contexts are not tested.
const FEWEST_STEPS: u32 = 20;
/// An answer is a surprise if the model gave it less than this chance.
const SURPRISE: f64 = 0.01;
/// The most misfits of each kind that are reported.
const MOST_REPORTED: usize = 5;

/// One way in which the data contradict a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Misfit {
    /// The model rules out what was perceived after this step's action.
    Impossible { episode: EpisodeKey, step: u32, action: Action, observation: Option<Observation> },
    /// In `steps` steps of one context, an observation was `seen` far more or less often than `expected`.
    Forecast {
        /// The steps before, oldest first.
        after: Vec<(Action, Observation)>,
        action: Action,
        observation: Observation,
        steps: u32,
        seen: u32,
        expected: f64,
        /// The state that the model most often took those steps to begin in.
        state: State,
        /// The least likely step with the observation that came too often.
        worst: Spot,
    },
    /// The model all but ruled out this many of all the answers, most often where they named `state`.
    Answers { surprising: u32, answers: u32, state: State, worst: Spot },
}

impl Misfit {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Impossible { .. } => "impossible_observation",
            Self::Forecast { .. } => "poor_forecast",
            Self::Answers { .. } => "surprising_answers",
        }
    }

    /// The row that is most to blame.
    pub fn spot(&self) -> Spot {
        match *self {
            Self::Impossible { episode, step, .. } => Spot::Step(episode, step),
            Self::Forecast { worst, .. } | Self::Answers { worst, .. } => worst,
        }
    }

    /// In plain words.
    pub fn describe(&self, spaces: &Spaces) -> String {
        let (action, seen) = (|a| spaces.actions.name(a), |z| spaces.observations.name(z));
        match *self {
            Self::Impossible { step, action: taken, observation, .. } => {
                let what = observation.map_or("what was perceived".into(), |z| format!("{:?}", seen(z)));
                format!(
                    "the model rules out {what} after {:?} at step {step} of an episode, given the steps before",
                    action(taken)
                )
            }
            Self::Forecast { ref after, action: taken, observation, steps, seen: times, expected, state, .. } => {
                let earlier: Vec<_> =
                    after.iter().map(|&(a, z)| format!("{:?} gave {:?}", action(a), seen(z))).collect();
                let context =
                    if after.is_empty() { String::new() } else { format!("after {}, ", earlier.join(" and then ")) };
                format!(
                    "{context}{:?} gave {:?} in {times} of {steps} steps, where the model expects {expected:.0}; \
                     it mostly takes the state there for {:?}, and may lack a state or hold a wrong probability fixed",
                    action(taken),
                    seen(observation),
                    spaces.states.name(state)
                )
            }
            Self::Answers { surprising, answers, state, .. } => format!(
                "the model gave under {}% to {surprising} of {answers} answers, most often to {:?}",
                SURPRISE * 100.0,
                spaces.states.name(state)
            ),
        }
    }
}

/// How well one model explains some segments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub misfits: Vec<Misfit>,
    /// Whether they show more than a stray bad row.
    pub poor: bool,
}

/// The action, and the steps before it from the latest back.
type Context = (Action, [Option<(Action, Observation)>; 2]);

/// What was seen in one context, against what was forecast.
struct Residuals {
    seen: Vec<u32>,
    expected: Vec<f32>,
    likeliest: HashMap<State, u32>,
    /// For each observation, the least chance that it had when it came, and where.
    worst: Vec<Option<(f32, Spot)>>,
}

impl Fit {
    pub(in crate::learn) fn of(likelihood: &Likelihood, theta: &[f64], data: &Links) -> Self {
        let observations = likelihood.prior.layout().observations;
        let mut frequency = HashMap::<Context, u32>::default();
        for segment in &data.segments {
            let all = segment.counted.clone().flat_map(|position| contexts(segment, position));
            all.for_each(|context| *frequency.entry(context).or_default() += 1);
        }
        frequency.retain(|_, steps| *steps >= FEWEST_STEPS);

        let (mut residuals, mut chances) = (HashMap::<Context, Residuals>::default(), vec![0.0; observations]);
        let (mut impossible, mut surprises, mut answers) = (Vec::new(), Vec::new(), 0);
        data.filter(&mut likelihood.smoother(theta), true, |smoother, segment, _| {
            for position in segment.counted.clone() {
                let Move { action, percept: Percept::Seen(seen), .. } = segment.moves[position] else { continue };
                chances.fill(0.0);
                smoother.forecast(position, action, &mut chances);
                let belief = smoother.belief(position).as_flattened().iter().enumerate();
                let state = State::new(belief.max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |likeliest| likeliest.0));
                for context in contexts(segment, position).filter(|context| frequency.contains_key(context)) {
                    let own = residuals.entry(context).or_insert_with(|| Residuals {
                        seen: vec![0; observations],
                        expected: vec![0.0; observations],
                        likeliest: HashMap::default(),
                        worst: vec![None; observations],
                    });
                    if own.worst[seen.index()].is_none_or(|worst| chances[seen.index()] < worst.0) {
                        let spot = Spot::Step(segment.episode, segment.first_step + position as u32);
                        own.worst[seen.index()] = Some((chances[seen.index()], spot));
                    }
                    own.seen[seen.index()] += 1;
                    own.expected.iter_mut().zip(&chances).for_each(|(sum, chance)| *sum += chance);
                    *own.likeliest.entry(state).or_default() += 1;
                }
            }
            impossible.extend(smoother.impossible.iter().map(|&position| impossibility(segment, position)));
            answers += smoother.answer_fits.len() as u32;
            let surprising = smoother.answer_fits.iter().filter(|fit| fit.1 < SURPRISE);
            let spot = |position: usize| Spot::Answer(segment.episode, segment.first_step + position as u32);
            surprises
                .extend(surprising.filter_map(|fit| Some((segment.evidence_at(fit.0)?.named.first()?.0, spot(fit.0)))));
        });

        let mut misfits = poor_forecasts(residuals, observations);
        surprises.sort_by_key(|surprise| surprise.0);
        // A state that one step in a hundred is in surprises rightly, so chance allows a few.
        let allowed = SURPRISE * likelihood.prior.layout().states.min(10) as f64 * f64::from(answers);
        if deviance(surprises.len() as f64, allowed, answers.into()) > SIGNIFICANCE && surprises.len() as f64 > allowed
        {
            let (state, worst) =
                surprises.chunk_by(|a, b| a.0 == b.0).max_by_key(|same| same.len()).expect("there are surprises")[0];
            misfits.push(Misfit::Answers { surprising: surprises.len() as u32, answers, state, worst });
        }
        let poor = !misfits.is_empty() || impossible.len() as f64 > SURPRISE * data.size() as f64;
        Self { misfits: impossible.into_iter().take(MOST_REPORTED).chain(misfits).collect(), poor }
    }
}

/// A step's contexts, shortest first. A step with no plain observation has none.
fn contexts(segment: &Segment, position: usize) -> impl Iterator<Item = Context> {
    let back = |steps: usize| match segment.moves[position.checked_sub(steps)?] {
        Move { action, percept: Percept::Seen(seen), .. } => Some((action, seen)),
        _ => None,
    };
    let (now, one, two) = (back(0), back(1), back(2));
    let lengths = [Some([None, None]), one.map(|_| [one, None]), one.and(two).map(|_| [one, two])];
    lengths.into_iter().filter_map(move |before| Some((now?.0, before?)))
}

fn impossibility(segment: &Segment, position: usize) -> Misfit {
    let Move { action, percept, .. } = &segment.moves[position];
    let observation = if let Percept::Seen(seen) = percept { Some(*seen) } else { None };
    Misfit::Impossible {
        episode: segment.episode,
        step: segment.first_step + position as u32,
        action: *action,
        observation,
    }
}

/// n KL(seen / n ‖ expected / n), whose exponential bounds the odds against such a count.
fn deviance(seen: f64, expected: f64, steps: f64) -> f64 {
    let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected.max(1e-6)).ln() } else { 0.0 };
    term(seen, expected) + term(steps - seen, steps - expected)
}

/// The worst observation in each of the worst contexts.
fn poor_forecasts(residuals: HashMap<Context, Residuals>, observations: usize) -> Vec<Misfit> {
    let threshold = SIGNIFICANCE + ((2 * residuals.len() * observations) as f64).ln();
    let worst = |((action, before), own): (Context, Residuals)| {
        let steps: u32 = own.seen.iter().sum();
        let cells = own
            .seen
            .iter()
            .zip(&own.expected)
            .enumerate()
            .map(|(at, (&seen, &expected))| (at, seen, f64::from(expected)));
        let material =
            cells.filter(|&(_, seen, expected)| (f64::from(seen) - expected).abs() > TOLERANCE * f64::from(steps));
        let tested = material.map(|cell| (deviance(cell.1.into(), cell.2, steps.into()), cell));
        let (deviance, (at, seen, expected)) =
            tested.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|worst| worst.0 > threshold)?;
        let state = own.likeliest.into_iter().max_by_key(|&(state, times)| (times, state))?.0;
        let excess = |at: &usize| own.seen[*at] as f32 - own.expected[*at];
        let worst = own.worst[(0..observations).max_by(|a, b| excess(a).total_cmp(&excess(b)))?]?.1;
        let after = before.into_iter().rev().flatten().collect();
        Some((
            deviance,
            Misfit::Forecast { after, action, observation: Observation::new(at), steps, seen, expected, state, worst },
        ))
    };
    let mut found: Vec<_> = residuals.into_iter().filter_map(worst).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(MOST_REPORTED).map(|found| found.1).collect()
}

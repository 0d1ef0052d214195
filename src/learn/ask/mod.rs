//! The rules that decide when the oracle is asked.

mod interest;
mod reason;

pub use self::interest::{Backing, Step};
pub use self::reason::Reason;
use super::opinion::{Opinion, Opinions};
use super::regret::Regret;
use super::settings::{QueryRule, Settings};

/// A state this likely is known, and asking for it brings nothing.
const KNOWN: f32 = 0.9999;
/// For `actions`: the share of candidates that must differ from the rest.
const DISSENT: f64 = 0.15;
/// For `values`: the standard deviation that counts as differing, as a share of the range of rewards.
const VALUE_SPREAD: f64 = 0.05;
/// For `beliefs`: the disagreement that counts as differing, in nats.
const BELIEF_SPREAD: f64 = 0.03;
/// For `lost`: the last answer is lost when no state is this likely.
const STILL_KNOWN: f32 = 0.8;

/// With no budget, the steps between queries when asking is quickest.
const SHORTEST_GAP: f64 = 10.0;
/// A budget is three quarters spent after this many steps, plus so many for each query in it.
const BUDGET_SPAN: (f64, f64) = (300.0, 12.0);
/// Brings a small budget's first query forward, since until then a model and its mirror image may tie.
const FIRST_CREDIT: f64 = 0.5;
/// The first answers, up to this share of a budget and this number, are asked ahead of the pace where
/// the candidates' disagreement times the stakes passes `URGENT`. Until then the robot may act on a mirror image.
const ADVANCE: (f64, f64) = (0.5, 4.0);
const URGENT: f64 = 0.6;
/// A step must be this many times as interesting as usual. The bar falls as unspent queries add up.
const PICKINESS: f64 = 4.0;
/// How far each step moves what is usual.
const USUAL_SHARE: f64 = 0.03;
/// The steps over which an answer is reckoned to pay back.
const PAYBACK_STEPS: f64 = 1_000.0;
/// An answer is worth half as much after this many others.
const FIRST_ANSWERS: f64 = 8.0;
/// An audit is due when this share of the experiment has passed with no query, so audits thin out geometrically.
const AUDIT_GAP: f64 = 0.45;
/// There are no audits at a price above this many times the range of rewards.
const DEAREST_AUDIT: f64 = 20.0;
/// For this many steps after a change, that is the reason given.
const AFTERMATH: f64 = 1_000.0;

/// All that a decision to ask rests on.
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub step: Step<'a>,
    /// The experiment's steps and queries so far.
    pub steps: u64,
    pub spent: u64,
    /// The step count at the last detected change.
    pub changed_at: Option<u64>,
    pub regret: Regret,
    pub price: f64,
}

/// Decides on queries, and remembers what the usual step has to offer.
#[derive(Default)]
pub struct Asker {
    pub backing: Backing,
    /// The running mean of the steps' interest.
    usual: f64,
    /// The step count at the last query.
    last: Option<u64>,
}

impl Asker {
    pub fn decide(&mut self, situation: &Situation) -> Option<Reason> {
        let opinions = situation.step.opinions;
        let surest = opinions.belief.iter().copied().fold(0.0, f32::max);
        match situation.settings.query_rule {
            QueryRule::Always => Some(Reason::Always),
            QueryRule::Never => None,
            QueryRule::Auto => self.weigh(situation),
            _ if surest >= KNOWN => None,
            QueryRule::Actions => actions_differ(opinions).then_some(Reason::ActionsDiffer),
            QueryRule::Values => {
                (value_spread(opinions) > VALUE_SPREAD * situation.step.reward_range).then_some(Reason::ValuesDiffer)
            }
            QueryRule::Beliefs => (opinions.disagreement() > BELIEF_SPREAD).then_some(Reason::BeliefsDiffer),
            QueryRule::Lost => (surest < STILL_KNOWN).then_some(Reason::Lost),
        }
    }

    /// The `auto` rule: pick the more interesting steps at the pace allowed, if an answer is worth its price.
    fn weigh(&mut self, situation: &Situation) -> Option<Reason> {
        let Situation { settings, step, steps, spent, regret, price, changed_at } = *situation;
        let waited = steps.saturating_sub(*self.last.get_or_insert(if spent == 0 { 0 } else { steps })) as f64;
        let age = steps.saturating_sub(changed_at.unwrap_or(0)) as f64;
        let credit = match settings.budget {
            Some(budget) if spent == 0 => allowance(budget as f64, steps as f64) + FIRST_CREDIT,
            Some(budget) => allowance(budget as f64, steps as f64) - spent as f64,
            None => waited / SHORTEST_GAP - 0.5,
        };
        // A budget with no price is there to be used.
        let free = settings.budget.is_some() && settings.cost.is_none();
        let audit = waited >= (AUDIT_GAP * age).max(SHORTEST_GAP) && price < DEAREST_AUDIT * step.reward_range;
        let certain = step.opinions.belief.iter().filter(|&&p| p > 0.0).count() == 1;
        if certain || !(free || audit || regret.excess() > 0.0) {
            return None;
        }

        let interest = step.interest(&self.backing);
        self.usual += (interest.total - self.usual) * if self.usual == 0.0 { 1.0 } else { USUAL_SHARE };
        let advance = settings.budget.map_or(ADVANCE.1, |budget| (ADVANCE.0 * budget as f64).min(ADVANCE.1));
        let urgent = (spent as f64) < advance && interest.urgency > URGENT;
        if !urgent && (credit <= 0.0 || interest.total < self.usual * PICKINESS / (1.0 + credit)) {
            return None;
        }

        let answers = (spent as f64).min(age / SHORTEST_GAP);
        let worth = regret.excess() * PAYBACK_STEPS * interest.total / (1.0 + answers / FIRST_ANSWERS);
        let reason = match free || worth > price {
            true if changed_at.is_some() && age < AFTERMATH => Reason::WorldChanged,
            true => interest.reason,
            false => audit.then_some(Reason::Audit)?,
        };
        self.last = Some(steps);
        Some(reason)
    }
}

/// How much of a budget may be spent by a given step. Whenever the run ends, a good part has been
/// used, spread over it; and however long it lasts, the last query waits for long.
fn allowance(budget: f64, steps: f64) -> f64 {
    budget * (1.0 - (1.0 + steps / (BUDGET_SPAN.0 + BUDGET_SPAN.1 * budget)).powi(-2))
}

fn actions_differ(opinions: &Opinions) -> bool {
    let mut actions: Vec<_> = opinions.all.iter().map(|opinion| opinion.choice).collect();
    actions.sort_unstable();
    let majority = actions.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
    (actions.len() - majority) as f64 >= DISSENT * actions.len() as f64
}

fn value_spread(opinions: &Opinions) -> f64 {
    let (values, count) = (opinions.all.iter().map(Opinion::value), opinions.all.len() as f64);
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()
}

//! Creating experiments.

use std::sync::Arc;

use super::{Error, Experiment, Lane, Result, Service, limits, setup};
use crate::domain::{Event, Id, Ledger, Outline, Setup, Summary, Totals, now};
use crate::format::ModelFile;
use crate::format::model_json::ModelSpec;
use crate::format::prior::{Lessons, PriorReport, PriorSpec, carry_over};
use crate::learn::{self, EpisodeKey, Learner, Posterior, Prior, Settings};
use crate::pomdp::{Fault, Faults, nearest};
use crate::store::{Definition, RequestFingerprint, StoreError};
use crate::{format, study};

/// What a new experiment is made from. Faults point at these fields by name.
pub struct ExperimentSpec {
    pub pomdp: Option<String>,
    pub model: Option<ModelSpec>,
    pub world: Option<String>,
    pub prior: Option<PriorSpec>,
    pub from: Option<String>,
    pub setup: Setup,
}

/// The experiment that `from` names.
struct Earlier {
    prior: Arc<Prior>,
    learned: Lessons,
    observed: usize,
}

/// A spec whose every part has been checked.
struct Resolved {
    prior: Arc<Prior>,
    settings: Settings,
    /// As in [`ModelFile`].
    observed: usize,
}

impl ExperimentSpec {
    /// A seed for a spec that names none.
    pub fn random_seed() -> i64 {
        (getrandom::u64().expect("the system has a source of randomness") % setup::SEEDS as u64) as i64
    }

    /// The model, and the prior that comes with it if one does.
    fn model(&self, earlier: Option<&Earlier>) -> std::result::Result<(ModelFile, Option<Arc<Prior>>), Faults> {
        let with_prior = |prior: &Arc<Prior>, observed| {
            (ModelFile { model: prior.mean_model().clone(), observed }, Some(prior.clone()))
        };
        let learnable = |file: std::result::Result<ModelFile, Faults>, pointer| {
            let file = file.and_then(|file| Ok(learn::check_learnable(&file.model).map(|()| file)?));
            file.map(|file| (file, None)).map_err(|faults| faults.under(pointer))
        };
        match (&self.pomdp, &self.model, &self.world, earlier) {
            (Some(text), None, None, _) => learnable(format::read_model_within(text, limits::MODEL), "/pomdp"),
            (None, Some(spec), None, _) => {
                learnable(spec.resolve_within(limits::MODEL).map(|model| ModelFile { model, observed: 1 }), "/model")
            }
            (None, None, Some(name), _) => Ok(with_prior(&world(name)?.prior, 1)),
            (None, None, None, Some(earlier)) => Ok(with_prior(&earlier.prior, earlier.observed)),
            (None, None, None, None) => Err(Fault::at("/pomdp", "give a model, as pomdp, model, world or from").into()),
            _ => Err(Fault::at("/model", "give only one of pomdp, model and world").into()),
        }
    }

    /// The prior, and its model's [`ModelFile::observed`].
    fn prior(&self, earlier: Option<&Earlier>) -> std::result::Result<(Arc<Prior>, usize), Faults> {
        let (ModelFile { model, observed }, own) = self.model(earlier)?;
        let prior = match (own, &self.prior) {
            (Some(prior), None) => prior,
            (_, prior) => {
                let resolved = prior.as_ref().unwrap_or(&PriorSpec::default()).resolve(&model);
                Arc::new(resolved.map_err(|faults| faults.under("/prior"))?)
            }
        };
        let Some(earlier) = earlier else { return Ok((prior, observed)) };
        Ok((Arc::new(carry_over(&prior, &earlier.learned)?), observed))
    }

    fn resolve(&self, earlier: Option<&Earlier>) -> std::result::Result<Resolved, Faults> {
        let mut faults = Faults::default();
        let Some((prior, observed)) = faults.note(self.prior(earlier)) else {
            faults.note(setup::check_alone(&self.setup).or(()));
            return Err(faults);
        };
        setup::check(&self.setup, &prior).map(|settings| Resolved { prior, settings, observed })
    }
}

fn world(name: &str) -> std::result::Result<study::worlds::World, Fault> {
    study::worlds::named(name).ok_or_else(|| {
        let hint = match nearest(name, study::worlds::NAMES) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("expected one of {}", study::worlds::NAMES.join(", ")),
        };
        Fault::at("/world", format!("no built-in world is named {name:?}; {hint}"))
    })
}

/// A model with more probabilities stays in memory once it is created, since reading it back takes seconds.
const KEPT_CELLS: usize = 500_000;

impl Service {
    /// Checks a spec, and says what it would learn.
    pub async fn dry_run(&self, spec: ExperimentSpec) -> Result<PriorReport> {
        self.with_resolved(spec, |resolved| PriorReport::of(&resolved.prior)).await
    }

    /// A call whose fingerprint has been seen before returns what the first one created.
    pub async fn create(&self, spec: ExperimentSpec, fingerprint: Option<RequestFingerprint>) -> Result<Summary> {
        if let Some(summary) = self.created(fingerprint.as_ref()).await? {
            return Ok(summary);
        }
        let setup = spec.setup.clone().settled();
        let (prior, (outline, definition)) = self.with_resolved(spec, |own| (own.prior.clone(), describe(own))).await?;
        let created_at = now();
        let mut ledger = Ledger::new(Summary {
            id: Id::random(),
            created_at,
            outline,
            setup: setup.clone(),
            inbox: Vec::new(),
            head: 0,
            updated_at: created_at,
            totals: Totals::default(),
        });
        ledger.write(EpisodeKey(0), 0, Event::Settings(Box::new(setup)));
        match self.store().create(&ledger.summary, definition, fingerprint.as_ref(), &ledger.pending).await {
            Err(StoreError::Conflict) => Ok(self.created(fingerprint.as_ref()).await?.ok_or(StoreError::Conflict)?),
            stored => {
                stored?;
                if setup::cells(&prior) > KEPT_CELLS {
                    let (id, experiment) =
                        (ledger.summary.id, Experiment::with_prior(self.clone(), ledger.summary.id, prior));
                    self.loaded().entry(id).or_insert_with(|| Arc::downgrade(&experiment));
                    self.release_memory();
                }
                Ok(ledger.summary)
            }
        }
    }

    async fn created(&self, fingerprint: Option<&RequestFingerprint>) -> Result<Option<Summary>> {
        let Some(fingerprint) = fingerprint else { return Ok(None) };
        match self.store().created_by(&fingerprint.key).await? {
            Some((id, body_hash)) if body_hash == fingerprint.body_hash => self.summary(id).await.map(Some),
            Some(_) => Err(Error::key_reused()),
            None => Ok(None),
        }
    }

    async fn with_resolved<T: Send + 'static>(&self, spec: ExperimentSpec, then: fn(Resolved) -> T) -> Result<T> {
        let earlier = match &spec.from {
            Some(id) => Some(self.earlier(id).await?),
            None => None,
        };
        let work = move || spec.resolve(earlier.as_ref()).map(then);
        Ok(self.compute(Lane::Report, work).await??)
    }

    async fn earlier(&self, id: &str) -> Result<Earlier> {
        let found = async {
            let experiment = self.experiment(id.parse().map_err(|_| Error::no_experiment(id))?).await?;
            let (prior, known) = (experiment.prior.clone(), experiment.learned().await?);
            let carry = move || (with_estimates(&prior, &known.posterior), Lessons::of(&prior, &known.posterior));
            let (prior, learned) = self.compute(Lane::Report, carry).await?;
            let observed = self.summary(experiment.id).await?.outline.observed.unwrap_or(1);
            Ok(Earlier { prior, learned, observed })
        };
        found.await.map_err(|error| match error {
            Error::NotFound(cause) => Fault::at("/from", cause).into(),
            other => other,
        })
    }
}

/// The prior whose guesses at rewards and at gauges' errors are the posterior's means.
fn with_estimates(prior: &Arc<Prior>, posterior: &Posterior) -> Arc<Prior> {
    if prior.guessed_rewards().is_empty() && prior.mean_model().gauges().is_empty() {
        return prior.clone();
    }
    let rewards = posterior.model(prior).rewards().clone();
    let model = prior.mean_model().with_rewards(rewards).with_gauges(posterior.gauges(prior));
    let moved = Prior::new(&model, prior.dirichlets().to_vec(), prior.rows().to_vec());
    let moved = moved.with_open_rows(prior.open_rows().to_vec());
    Arc::new(if prior.guessed_rewards().is_empty() { moved } else { moved.with_guessed_rewards() })
}

/// The stored form of a model and its prior. Every value is explicit, so that no later release's defaults can change
/// it.
fn describe(Resolved { prior, settings, observed }: Resolved) -> (Outline, Definition) {
    let (model, spaces) = (prior.mean_model(), prior.mean_model().spaces());
    let outline = Outline {
        states: spaces.states.count(),
        actions: spaces.actions.count(),
        observations: spaces.observations.count(),
        dirichlets: prior.dirichlets().len(),
        discount: model.discount(),
        price: Learner::new(prior.clone(), Settings { cost: None, ..settings }, 0, None).query_cost(),
        observed: (observed > 1).then_some(observed),
    };
    let unfailing = "models and priors have string keys";
    let model = serde_json::to_string(&ModelSpec::of(model)).expect(unfailing);
    (outline, Definition { model, prior: serde_json::to_string(&PriorSpec::of(&prior)).expect(unfailing) })
}

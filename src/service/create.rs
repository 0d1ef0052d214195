//! Creating experiments.

use std::sync::Arc;

use super::{Error, Lane, Result, Service, setup};
use crate::domain::{Event, Id, Ledger, Outline, Setup, Summary, Totals, now};
use crate::format::model_json::ModelSpec;
use crate::format::prior::{PriorReport, PriorSpec, carry_over};
use crate::learn::{self, Dirichlet, EpisodeKey, Learner, Prior, Settings};
use crate::pomdp::{Fault, Faults, Model, nearest};
use crate::store::{Definition, Receipt, StoreError};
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
    learned: Vec<Dirichlet>,
}

impl ExperimentSpec {
    /// A seed for a spec that names none.
    pub fn random_seed() -> i64 {
        (getrandom::u64().expect("the system has a source of randomness") % setup::SEEDS as u64) as i64
    }

    /// The model, and the prior that comes with it if one does.
    fn model(&self, earlier: Option<&Earlier>) -> std::result::Result<(Model, Option<Arc<Prior>>), Faults> {
        let with_prior = |prior: &Arc<Prior>| (prior.mean_model().clone(), Some(prior.clone()));
        let learnable = |model: std::result::Result<Model, Faults>, pointer| {
            let model = model.and_then(|model| Ok(learn::check_learnable(&model).map(|()| model)?));
            model.map(|model| (model, None)).map_err(|faults| faults.under(pointer))
        };
        match (&self.pomdp, &self.model, &self.world, earlier) {
            (Some(text), None, None, _) => learnable(format::read_model(text), "/pomdp"),
            (None, Some(spec), None, _) => learnable(spec.resolve(), "/model"),
            (None, None, Some(name), _) => Ok(with_prior(&world(name)?.prior)),
            (None, None, None, Some(earlier)) => Ok(with_prior(&earlier.prior)),
            (None, None, None, None) => Err(Fault::at("/pomdp", "give a model, as pomdp, model, world or from").into()),
            _ => Err(Fault::at("/model", "give only one of pomdp, model and world").into()),
        }
    }

    fn prior(&self, earlier: Option<&Earlier>) -> std::result::Result<Arc<Prior>, Faults> {
        let prior = match (self.model(earlier)?, &self.prior) {
            ((_, Some(prior)), None) => prior,
            ((model, _), prior) => {
                let resolved = prior.as_ref().unwrap_or(&PriorSpec::default()).resolve(&model);
                Arc::new(resolved.map_err(|faults| faults.under("/prior"))?)
            }
        };
        let Some(earlier) = earlier else { return Ok(prior) };
        let own = Prior::new(prior.mean_model(), prior.dirichlets().to_vec(), prior.rows().to_vec());
        carry_over(own, &earlier.learned).map(Arc::new)
    }

    fn resolve(&self, earlier: Option<&Earlier>) -> std::result::Result<(Arc<Prior>, Settings), Faults> {
        let mut faults = Faults::default();
        let Some(prior) = faults.note(self.prior(earlier)) else {
            faults.note(setup::check_alone(&self.setup).or(()));
            return Err(faults);
        };
        setup::check(&self.setup, &prior).map(|settings| (prior, settings))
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

impl Service {
    /// Checks a spec, and says what it would learn.
    pub async fn dry_run(&self, spec: ExperimentSpec) -> Result<PriorReport> {
        self.with_resolved(spec, |prior, _| PriorReport::of(&prior)).await
    }

    /// A call whose receipt has been seen before returns what the first one created.
    pub async fn create(&self, spec: ExperimentSpec, receipt: Option<Receipt>) -> Result<Summary> {
        if let Some(summary) = self.created(receipt.as_ref()).await? {
            return Ok(summary);
        }
        let setup = spec.setup.clone().settled();
        let (outline, definition) = self.with_resolved(spec, describe).await?;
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
        match self.store().create(&ledger.summary, definition, receipt.as_ref(), &ledger.pending).await {
            Err(StoreError::Conflict) => Ok(self.created(receipt.as_ref()).await?.ok_or(StoreError::Conflict)?),
            stored => Ok(stored.map(|()| ledger.summary)?),
        }
    }

    async fn created(&self, receipt: Option<&Receipt>) -> Result<Option<Summary>> {
        let Some(receipt) = receipt else { return Ok(None) };
        match self.store().created_by(&receipt.key).await? {
            Some((id, body_hash)) if body_hash == receipt.body_hash => self.summary(id).await.map(Some),
            Some(_) => Err(Error::key_reused()),
            None => Ok(None),
        }
    }

    async fn with_resolved<T: Send + 'static>(
        &self,
        spec: ExperimentSpec,
        then: fn(Arc<Prior>, Settings) -> T,
    ) -> Result<T> {
        let earlier = match &spec.from {
            Some(id) => Some(self.earlier(id).await?),
            None => None,
        };
        let work = move || spec.resolve(earlier.as_ref()).map(|(prior, settings)| then(prior, settings));
        Ok(self.compute(Lane::Report, work).await??)
    }

    async fn earlier(&self, id: &str) -> Result<Earlier> {
        let found = async {
            let experiment = self.experiment(id.parse().map_err(|_| Error::no_experiment(id))?).await?;
            let learned = experiment.learned().await?.posterior.as_prior(&experiment.prior);
            Ok(Earlier { prior: experiment.prior.clone(), learned })
        };
        found.await.map_err(|error| match error {
            Error::NotFound(cause) => Fault::at("/from", cause).into(),
            other => other,
        })
    }
}

/// What is stored of a prior. It is spelt out, so that no later release's defaults can change it.
fn describe(prior: Arc<Prior>, settings: Settings) -> (Outline, Definition) {
    let (model, spaces) = (prior.mean_model(), prior.mean_model().spaces());
    let outline = Outline {
        states: spaces.states.count(),
        actions: spaces.actions.count(),
        observations: spaces.observations.count(),
        dirichlets: prior.dirichlets().len(),
        discount: model.discount(),
        price: Learner::new(prior.clone(), Settings { cost: None, ..settings }, 0, None).query_cost(),
    };
    let unfailing = "models and priors have string keys";
    let model = serde_json::to_string(&ModelSpec::of(model)).expect(unfailing);
    (outline, Definition { model, prior: serde_json::to_string(&PriorSpec::of(&prior)).expect(unfailing) })
}

//! Learning from a log, and what a model makes of one.

use std::sync::Arc;

use medusa::format::history::Conventions;
use medusa::format::prior::PriorSpec;
use medusa::format::settings::{self, LearnerSettings};
use medusa::learn::{Decoder, Prior, Settings};
use medusa::pomdp::{self, Element};
use medusa::solve::report_status;
use medusa::study::{Fit, Judgement, Phase, Recorded};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Deserialize;
use serde_json::json;

use crate::convert::{float_array, parse, to_python};
use crate::errors::invalid;
use crate::model::Model;
use crate::waiting::{cores, watched};

/// The flags of `medusa learn`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    step_length: Option<String>,
    idle_action: Option<String>,
    until: Option<String>,
    reliability: Option<f64>,
    prior: PriorSpec,
    learner: LearnerSettings,
    ask: Option<usize>,
    seed: u64,
}

/// A log as a model reads it.
struct Study {
    model: Arc<pomdp::Model>,
    recorded: Recorded,
    settings: Settings,
    options: Options,
}

impl Study {
    fn read(model: Arc<pomdp::Model>, file: &[u8], options: Options) -> PyResult<Self> {
        report_status(|| "reading".into());
        let settings = settings::for_log(model.spaces(), &options.learner, options.reliability, options.seed);
        let conventions = Conventions::of(&model, options.step_length.as_deref(), options.idle_action.as_deref());
        let conventions = conventions.and_then(|own| own.until(options.until.as_deref()));
        let recorded = Recorded::read(file, model.spaces(), conventions.map_err(invalid)?).map_err(invalid)?;
        if recorded.steps + recorded.answers == 0 {
            return Err(invalid("the log has no steps"));
        }
        Ok(Self { model, recorded, settings: settings.map_err(invalid)?, options })
    }
}

/// Reads a log and does `work` on it, with the GIL released.
fn study<T: Send + 'static>(
    (model, file, options): (&Model, &[u8], &Bound<PyAny>),
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(Study) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let (py, model, file, options) = (options.py(), model.model.clone(), file.to_vec(), parse(options)?);
    watched(py, (cores(), progress.as_ref()), move || work(Study::read(model, &file, options)?))
}

/// The learned model, and a dict of its fit, posterior and questions, and of the prior to go on from.
#[pyfunction]
pub fn learn<'py>(
    model: &Model,
    file: &[u8],
    options: &Bound<'py, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Model, Bound<'py, PyAny>)> {
    let (model, report) = study((model, file, options), progress, |study| {
        let prior = Arc::new(study.options.prior.resolve(&study.model).map_err(|all| invalid(all.under("/prior")))?);
        let entries = study.recorded.log.head();
        let status = |phase| match phase {
            Phase::Fitting(reached) => format!("fitting, {}%", 100 * reached / entries),
            Phase::Intervals => "intervals".into(),
            Phase::Judging => "judging".into(),
        };
        let fit = Fit::new(&study.recorded, prior, study.settings, |phase| report_status(|| status(phase)));
        let mut fit = fit.map_err(invalid)?;
        let questions = study.options.ask.map(|most| fit.questions(most, false)).transpose().map_err(invalid)?;
        let (model, mut report) = (fit.posterior.model(&fit.prior), json!(fit.judgement));
        report["held_out_log_likelihood"] = json!(fit.held_out);
        report["questions"] = fit.questions_json(&questions.unwrap_or_default());
        report["prior"] = json!(fit.next_prior().map_err(invalid)?);
        report["units"] = medusa::internal::units_reply(&fit.prior, &fit.units);
        report["posterior"] = medusa::internal::posterior_reply(&fit.prior, study.recorded.steps, fit.posterior);
        Ok((model, report))
    })?;
    Ok((model.into(), to_python(options.py(), &report)?))
}

/// What `medusa score --json` prints.
#[pyfunction]
pub fn score<'py>(
    model: &Model,
    file: &[u8],
    options: &Bound<'py, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let report = study((model, file, options), progress, |study| {
        report_status(|| "scoring".into());
        Judgement::of_model(&study.recorded, &study.model, study.options.reliability).map_err(invalid)
    })?;
    to_python(options.py(), &report)
}

/// An episode's id, and the time and the state on the likeliest path at each of its steps.
type Decoded = (String, Vec<Option<String>>, Vec<u32>);

/// Each episode, and then the state probabilities at all their steps.
#[pyfunction]
pub fn smooth<'py>(
    model: &Model,
    file: &[u8],
    options: &Bound<'py, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Vec<Decoded>, Bound<'py, PyBytes>)> {
    let (episodes, beliefs) =
        study((model, file, options), progress, |Study { model, recorded, settings, .. }| {
            let certain = Prior::new(&model, Vec::new(), Vec::new());
            let mut decoder = Decoder::new(&certain, &recorded.log, recorded.log.head(), settings.answer_reliability());
            let (mut episodes, mut beliefs) = (Vec::new(), Vec::new());
            for (&key, episode) in &recorded.episodes {
                report_status(|| format!("episode {} of {}", episodes.len() + 1, recorded.episodes.len()));
                beliefs.extend(decoder.smoothed(key, 0..=episode.steps(), usize::MAX).map_err(invalid)?);
                let path = decoder.likeliest_path(key, episode.steps()).map_err(invalid)?;
                let times = (0..=episode.steps()).map(|step| episode.time(step).map(String::from)).collect();
                episodes.push((episode.id.to_string(), times, path.into_iter().map(|state| state.0).collect()));
            }
            Ok((episodes, beliefs))
        })?;
    let states = model.model.spaces().states.count();
    let probabilities = float_array(options.py(), beliefs.len() * states, |set| {
        for (row, belief) in beliefs.iter().enumerate() {
            belief.iter().for_each(|&(state, p)| set(row * states + state.index(), p));
        }
    })?;
    Ok((episodes, probabilities))
}

//! The posterior at earlier places in an experiment's log.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Experiment, Lane, Result, setup};
use crate::learn::Settings;
use crate::study::trend::{self, Stage};

/// The stages that have been fitted, by their place, and the settings that they were fitted with.
#[derive(Default)]
pub(super) struct Stages {
    settings: Settings,
    fitted: BTreeMap<u64, Arc<Stage>>,
}

impl Experiment {
    /// The posteriors at earlier places that have been fitted so far, oldest first, and how many are left. One call
    /// reads about as many records as the log has, or `SHORT_LOG` if that is more, so a long log takes several calls.
    pub async fn trend(self: &Arc<Self>) -> Result<(Vec<Arc<Stage>>, usize)> {
        const SHORT_LOG: u64 = 20_000;
        let mut stages = self.stages.lock().await;
        let summary = self.service.summary(self.id).await?;
        let (settings, places) = (setup::stored(&summary.setup, &self.prior)?, trend::places(summary.head));
        if stages.settings != settings {
            *stages = Stages { settings: settings.clone(), fitted: BTreeMap::new() };
        }
        stages.fitted.retain(|place, _| places.contains(place));
        let missing: Vec<u64> = places.iter().copied().filter(|place| !stages.fitted.contains_key(place)).collect();
        let mut read = 0;
        for record in self.service.store().history(self.id, summary.head).at(missing).await? {
            read += record.seq;
            if read > summary.head.max(SHORT_LOG) {
                break;
            }
            let (prior, settings, facts) = (self.prior.clone(), settings.clone(), self.service.store().facts(self.id));
            let fit = move || Stage::fit(&prior, &settings, &facts, record.seq, record.totals.steps);
            stages.fitted.insert(record.seq, Arc::new(self.service.compute(Lane::Report, fit).await??));
        }
        Ok((stages.fitted.values().cloned().collect(), places.len() - stages.fitted.len()))
    }
}

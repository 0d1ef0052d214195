//! A Dirichlet's probabilities over time, with their intervals.

use maud::Markup;

use super::chart::{Chart, Series, Shape};
use super::heat::highest;
use super::probabilities::Probabilities;
use crate::study::trend::Stage;

/// More bands would hide each other.
const MOST_COMPONENTS: usize = 4;

impl Probabilities<'_> {
    /// Shows the components that are likeliest by the guess or now. `stages` end with the present.
    pub fn trend(&self, dirichlet: usize, stages: &[&Stage]) -> Markup {
        let (group, given) = (self.prior.groups().nth(dirichlet).expect("the prior has it"), self.given(dirichlet));
        let peaks = given.iter().zip(&self.posterior.dirichlets[dirichlet].mean).map(|(given, now)| given.max(*now));
        let series = highest(peaks.enumerate(), MOST_COMPONENTS).into_iter().enumerate().map(|(colour, component)| {
            let point = |stage: &&Stage| {
                let [mean, low, high] = stage.estimates[group.start + component].map(f64::from);
                ((stage.steps as f64, mean), (low, high))
            };
            let (points, band) = stages.iter().map(point).unzip();
            Series { name: self.components[dirichlet][component].clone(), colour, shape: Shape::Band(band), points }
        });
        let chart = Chart {
            title: self.prior.dirichlets()[dirichlet].name.clone(),
            note: "means and 95% intervals".into(),
            unit: "step".into(),
            series: series.collect(),
            ..Chart::default()
        };
        chart.draw()
    }
}

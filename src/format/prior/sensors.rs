//! Guessed rows of observations that combine several named sensors. Each sensor is learned by itself.

use foldhash::HashMap;

use super::strength::{Guess, push, shortened, signature};
use super::{Parts, PriorTable};
use crate::format::sensors::marginal;
use crate::learn::{Dirichlet, Row, RowKey};
use crate::pomdp::{Fault, Model, Observation, Space};

pub(super) struct SensorRows<'a> {
    model: &'a Model,
    /// The place and the outcomes of each sensor that has some.
    sensors: Vec<(usize, &'a Space<Observation>)>,
    /// Each Dirichlet, by its sensor, its state or group of tied states, and its guess.
    made: HashMap<(usize, String, String), usize>,
}

impl<'a> SensorRows<'a> {
    /// `None` unless the observations combine two sensors or more.
    pub fn of(model: &'a Model) -> Option<Self> {
        let sensors = model.spaces().sensors.iter().enumerate();
        let sensors: Vec<_> = sensors.filter_map(|(at, sensor)| Some((at, sensor.outcomes.as_ref()?))).collect();
        (sensors.len() > 1).then(|| Self { model, sensors, made: HashMap::default() })
    }

    /// Adds a row as a product. A sensor's guesses for one state are learned as one where they are equal.
    pub fn add(&mut self, parts: &mut Parts, guess: &Guess, key: RowKey) -> Result<(), Fault> {
        let (spaces, (action, state)) = (self.model.spaces(), PriorTable::of(key).1.expect("it is a row of a table"));
        let (mut factors, mut outcomes) = (Vec::new(), vec![0]);
        for &(sensor, names) in &self.sensors {
            let mut cells = marginal(self.model, spaces.row(action, state), sensor);
            let zeros: Vec<u32> = (0..names.count() as u32).filter(|z| cells.iter().all(|own| own.0 != *z)).collect();
            if guess.unseen > 0.0 && !zeros.is_empty() {
                cells.iter_mut().for_each(|cell| cell.1 *= 1.0 - guess.unseen);
                cells.extend(zeros.iter().map(|&outcome| (outcome, guess.unseen / zeros.len() as f64)));
            }
            if cells.len() > 1 {
                let (numbers, sensor_name) = (signature(&mut cells), &spaces.sensors[sensor].name);
                let named = || cells.iter().map(|cell| names.name(Observation(cell.0)).to_owned()).collect::<Vec<_>>();
                let (name, components) = match guess.scope(key) {
                    Some(scope) => (shortened(&format!("{sensor_name} of {scope} like {numbers}")), Vec::new()),
                    None => (format!("{sensor_name}/{}", spaces.states.name(state)), named()),
                };
                let identity = (sensor, name.clone(), format!("{numbers} {components:?}"));
                if !self.made.contains_key(&identity) {
                    parts.reserve(cells.len(), 0)?;
                    let counts = cells.iter().map(|cell| guess.count(cell.1)).collect();
                    let made = push(parts, Dirichlet { name, counts, components, trust: guess.trust });
                    self.made.insert(identity.clone(), made);
                }
                factors.push(self.made[&identity]);
            }
            parts.reserve(0, outcomes.len() * cells.len())?;
            let count = names.count() as u32;
            outcomes =
                outcomes.iter().flat_map(|before| cells.iter().map(move |cell| before * count + cell.0)).collect();
        }
        parts.rows.extend((!factors.is_empty()).then_some(Row { key, factors, outcomes }));
        Ok(())
    }
}

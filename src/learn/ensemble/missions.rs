//! The ensembles for episodes that have rewards of their own, or a unit that differs from the fleet.

use foldhash::HashMap;

use super::weights::Ensemble;
use crate::learn::data::Mission;

/// The ensembles that are kept, and the bytes that they may hold. The one that was used longest ago goes first.
const MOST_KEPT: (usize, usize) = (256, 192 << 20);
/// A job renews at most this many. Any other is renewed when it is next used.
const MOST_RENEWED: usize = 24;

#[derive(Default)]
struct Kept {
    ensemble: Ensemble,
    bytes: usize,
    /// The clock at its last use, and its uses since the last job began.
    used: u64,
    uses: u64,
    episodes: u64,
}

/// A mission that has been in use.
pub struct Wanted {
    pub mission: Mission,
    pub ensemble: Ensemble,
    /// Whether more than one episode has had it, so that a thorough plan may pay.
    pub recurs: bool,
    pub uses: u64,
}

#[derive(Default)]
pub struct Missions {
    kept: HashMap<Mission, Kept>,
    /// Counts uses.
    clock: u64,
}

impl Missions {
    /// A mission's ensemble, which `renew` first brings up to date if it has missed more than one job, or
    /// has no draw left in common with the `fleet`.
    pub fn ensemble(
        &mut self,
        mission: &Mission,
        fleet: &Ensemble,
        is_first_step: bool,
        renew: impl FnOnce(&Ensemble) -> Ensemble,
    ) -> &mut Ensemble {
        let held = self.kept.get(mission).map(|kept| &kept.ensemble);
        let shares_draws = |own: &Ensemble| own.members.iter().zip(&fleet.members).any(|(a, b)| a.draw.id == b.draw.id);
        if held.is_none_or(|own| own.generation + 1 < fleet.generation || !shares_draws(own)) {
            let renewed = renew(held.unwrap_or(&Ensemble::default()));
            self.take_in(mission.clone(), renewed, None);
        }
        let kept = self.kept.get_mut(mission).expect("it was just taken in");
        self.clock += 1;
        (kept.used, kept.uses, kept.episodes) = (self.clock, kept.uses + 1, kept.episodes + u64::from(is_first_step));
        &mut kept.ensemble
    }

    /// Takes up a renewed ensemble. `counts` are as in [`Ensemble::give_way_to`].
    pub fn take_in(&mut self, mission: Mission, renewed: Ensemble, counts: Option<&[f64]>) {
        let bytes = renewed.bytes(mission.unit.is_some());
        let mut kept = self.kept.remove(&mission).unwrap_or(Kept { used: self.clock, ..Kept::default() });
        kept.ensemble.give_way_to(renewed, counts);
        while self.kept.len() >= MOST_KEPT.0 || self.bytes() + bytes > MOST_KEPT.1 {
            let Some(oldest) = self.kept.iter().min_by_key(|own| own.1.used).map(|own| own.0.clone()) else { break };
            self.kept.remove(&oldest);
        }
        self.kept.insert(mission, Kept { bytes, ..kept });
    }

    /// The missions that were used most since the last call, most first.
    pub fn wanted(&mut self) -> Vec<Wanted> {
        let mut used: Vec<_> = self.kept.iter_mut().filter(|own| own.1.uses > 0).collect();
        used.sort_by_key(|own| std::cmp::Reverse((own.1.uses, own.1.used)));
        let mut wanted = Vec::new();
        for (mission, kept) in used {
            // A forward search grows as it is used.
            kept.bytes = kept.ensemble.bytes(mission.unit.is_some());
            let (uses, recurs) = (std::mem::take(&mut kept.uses), kept.episodes > 1);
            if wanted.len() < MOST_RENEWED {
                wanted.push(Wanted { mission: mission.clone(), ensemble: kept.ensemble.clone(), recurs, uses });
            }
        }
        wanted
    }

    pub fn bytes(&self) -> usize {
        self.kept.values().map(|kept| kept.bytes).sum()
    }
}

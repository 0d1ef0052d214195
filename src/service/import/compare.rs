//! Comparing a file's row with the same step in the log, which is called `held` here.
//!
//! A file may have been through a spreadsheet, which rounds numbers and rewrites times. And the
//! held step may come from a log that was cut off within its last cell.

use crate::domain::{Amendment, Episode, Report, Start, StepInfo};
use crate::learn::{Mission, Percept};
use crate::pomdp::Reading;

/// What `new` adds to `held`, or how it contradicts it. `is_latest` is whether `held` is its episode's last step.
pub fn reports(new: &Report, held: &Report, is_latest: bool) -> Result<Amendment, String> {
    if new.action != held.action || !is_same_percept(&new.percept, &held.percept) {
        return Err("with another action or observation".into());
    }
    let reward = match (new.reward, held.reward) {
        (Some(new), Some(held)) if is_rounding_of(new, held) => None,
        (Some(new), Some(held)) if !(is_latest && continues(&new.to_string(), &held.to_string())) => {
            return Err(format!("with the reward {held} where this row has {new}"));
        }
        (new, _) => new,
    };
    Ok(Amendment { reward, done: new.done && !held.done, info: infos(&new.info, &held.info) })
}

/// What a file's start adds to the stored one, or how it contradicts it. A field at its default contradicts nothing.
pub fn starts(new: &Start, held: &Episode) -> Result<Amendment, String> {
    let is_close = |a: &[_], b: &[_]| {
        a.len() == b.len()
            && a.iter().zip(b).all(|((s, p), (t, q)): (&(_, f64), &(_, f64))| s == t && (p - q).abs() < 1e-9)
    };
    if new.belief.as_ref().is_some_and(|new| !held.start.belief.as_ref().is_some_and(|held| is_close(new, held))) {
        Err("with another start belief".into())
    } else if new.seen.is_some() && new.seen != held.start.seen {
        Err("with another observation of its start, or none".into())
    } else if let Some(how) = other_mission(&new.mission, &held.start.mission) {
        Err(how)
    } else if !new.explore && held.start.explore {
        Err("with explore true".into())
    } else if !new.learn && held.start.learn && held.learn {
        Err("with learn true; change that on the episode itself".into())
    } else {
        Ok(Amendment { info: infos(&new.info, &held.start.info), ..Amendment::default() })
    }
}

/// How `held` differs from the unit and the rewards that `new` gives, if it does.
pub fn other_mission(new: &Mission, held: &Mission) -> Option<String> {
    if new.unit.is_some() && new.unit != held.unit {
        Some(held.unit.as_ref().map_or("with no unit".into(), |unit| format!("with the unit {unit:?}")))
    } else {
        (new.task.is_some() && new.task != held.task).then(|| "with other rewards of its own, or none".into())
    }
}

fn is_same_percept(new: &Percept, held: &Percept) -> bool {
    let (Percept::Read(new), Percept::Read(held)) = (new, held) else { return new == held };
    let is_same = |(new, held): (&(usize, Reading), &(usize, Reading))| match (new.1, held.1) {
        (Reading::Number(shown), Reading::Number(exact)) => new.0 == held.0 && is_rounding_of(shown, exact),
        _ => new == held,
    };
    (new.observation, new.values.len()) == (held.observation, held.values.len())
        && new.values.iter().zip(&held.values).all(is_same)
}

/// The time and the notes that `held` lacks, or has only the first part of.
fn infos(new: &StepInfo, held: &StepInfo) -> StepInfo {
    let adds = |new: &str, held: Option<&String>| held.is_none_or(|held| continues(new, held));
    let context = new.context.iter().filter(|(key, value)| adds(value, held.context.get(*key)));
    StepInfo {
        time: new.time.clone().filter(|time| adds(time, held.time.as_ref())),
        context: context.map(|(key, value)| (key.clone(), value.clone())).collect(),
        ..StepInfo::default()
    }
}

fn continues(text: &str, start: &str) -> bool {
    text.len() > start.len() && text.starts_with(start)
}

/// Whether `shown` is `exact` to as many decimals as it has. Only zero itself counts as rounding to zero.
fn is_rounding_of(shown: f64, exact: f64) -> bool {
    if shown == exact || shown == 0.0 {
        return shown == exact;
    }
    let decimals = shown.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len());
    // The second term allows for the 15 digits that a spreadsheet keeps.
    (shown - exact).abs() <= 0.5 * 0.1f64.powi(decimals as i32) + 1e-14 * exact.abs()
}

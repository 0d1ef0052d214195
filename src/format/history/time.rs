//! Times as people write them, on one scale.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::{Span, Timestamp};

use crate::format::quote;

const DAY: f64 = 86_400.0;
/// The Gregorian calendar's mean. Counting from an episode's start and rounding absorbs the difference.
const YEAR: f64 = 365.2425 * DAY;
/// Ways to write a date, with its parts joined by hyphens. Those with a month first are never written with dots.
const DATES: [&str; 11] = [
    "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y",
    "%B-%d-%Y", "%Y-%m",
];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// All the times in one file.
pub(super) struct Times {
    /// Seconds since 1970 if they are dates, and otherwise the numbers as written.
    pub values: Vec<f64>,
    pub are_dates: bool,
}

/// Why some times cannot be read.
pub(super) struct TimeError {
    /// Which one is to blame.
    pub at: usize,
    pub cause: String,
    /// Whether they are dates, but in two ways.
    pub is_ambiguous: bool,
}

impl Times {
    /// All must be written in the same way.
    pub fn read(texts: &[&str]) -> Result<Self, TimeError> {
        let mut furthest = 0;
        let mut read_all = |read: &dyn Fn(&str) -> Option<f64>| {
            let values: Vec<f64> = texts.iter().map_while(|text| read(text.trim())).collect();
            furthest = furthest.max(values.len());
            (values.len() == texts.len()).then_some(values)
        };
        if let Some(values) = read_all(&number) {
            return Ok(Self { values, are_dates: false });
        }
        let mut readings = DATES.iter().filter_map(|format| read_all(&|text| seconds(text, format)));
        let Some(values) = readings.next() else {
            let cause = format!(
                "{} is not a time like 2024-03-31 14:30 or 12.5, written as the others are",
                quote(texts[furthest])
            );
            return Err(TimeError { at: furthest, cause, is_ambiguous: false });
        };
        match readings.find_map(|other| values.iter().zip(other).position(|(one, other)| *one != other)) {
            None => Ok(Self { values, are_dates: true }),
            Some(at) => {
                let cause =
                    format!("{} may have its day or its month first; write dates like 2024-03-31", quote(texts[at]));
                Err(TimeError { at, cause, is_ambiguous: true })
            }
        }
    }
}

/// Whether one time is before another, if they can be compared.
pub fn is_earlier(one: &str, other: &str) -> Option<bool> {
    let [one, other] = [one, other].map(|text| Times::read(&[text]).ok());
    one.zip(other).filter(|(a, b)| a.are_dates == b.are_dates).map(|(a, b)| a.values[0] < b.values[0])
}

/// A decimal comma will do, unless it could part thousands.
fn number(text: &str) -> Option<f64> {
    let with_comma =
        || text.split_once(',').filter(|parts| parts.1.len() != 3).and_then(|_| text.replace(',', ".").parse().ok());
    text.parse().ok().or_else(with_comma).filter(|number: &f64| number.is_finite())
}

/// A date in one format, perhaps with a time of day. A time with no offset is taken for UTC.
fn seconds(text: &str, format: &str) -> Option<f64> {
    let (date, clock) = match text.find(':') {
        Some(colon) => text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()),
        None => (text, ""),
    };
    if format == DATES[0]
        && !clock.is_empty()
        && let Ok(instant) = text.parse::<Timestamp>()
    {
        return Some(instant.as_duration().as_secs_f64());
    } else if format.starts_with("%m") && date.contains('.') {
        return None;
    }
    let parts = date.trim_end_matches('T').split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty());
    let date = parts.collect::<Vec<_>>().join("-");
    let date = match format.contains("%d") {
        true => Date::strptime(format, date),
        false => Date::strptime(DATES[0], date + "-1"),
    };
    let date = date.ok().filter(|date| date.year() >= 1_000)?;
    let clock = match clock.trim_end_matches(" UTC") {
        "" => Time::MIN,
        clock => CLOCKS.iter().find_map(|format| Time::strptime(format, clock).ok())?,
    };
    Some(date.to_datetime(clock).duration_since(Date::constant(1970, 1, 1).into()).as_secs_f64())
}

/// Whether a step back from one date to the next may be the end of summer time.
pub(super) fn may_end_summer_time(from: f64, to: f64) -> bool {
    const HOUR: f64 = 3_600.0;
    from - to <= HOUR && (HOUR..4.0 * HOUR).contains(&to.rem_euclid(DAY))
}

/// How long one step lasts.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepLength {
    /// On the scale of [`Times::values`].
    pub value: f64,
    has_unit: bool,
}

impl StepLength {
    /// Dates need a length with a unit, and numbers one without.
    pub fn check(self, times: &Times) -> Result<(), &'static str> {
        match (times.are_dates, self.has_unit) {
            (true, false) => Err("the times are dates, so the step length needs a unit, as in \"7 days\""),
            (false, true) => Err("the times are plain numbers, so the step length must be one too"),
            _ => Ok(()),
        }
    }
}

impl FromStr for StepLength {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let of_span = |span: Span| {
            let years = f64::from(span.get_years()) + f64::from(span.get_months()) / 12.0;
            let days = 7.0 * f64::from(span.get_weeks()) + f64::from(span.get_days());
            let rest = jiff::SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0)).ok()?;
            Some(Self { value: years * YEAR + days * DAY + rest.as_secs_f64(), has_unit: true })
        };
        let spanned = || of_span(text.parse().or_else(|_| format!("1 {text}").parse()).ok()?);
        let length = number(text).map(|value| Self { value, has_unit: false }).or_else(spanned);
        let cause =
            || format!("the step length {} is not a positive length like \"1 month\", \"6h\" or 0.5", quote(text));
        length.filter(|length| length.value > 0.0).ok_or_else(cause)
    }
}

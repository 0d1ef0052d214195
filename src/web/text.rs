//! Numbers as people read them, and searches as they type them.

/// A whole number with its thousands set apart.
pub fn count(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(0).to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A count and its noun, as in "1 step" and "2 steps".
pub fn counted(number: impl TryInto<u64> + Copy, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number.try_into().ok() == Some(1) { one } else { many })
}

/// At least three significant digits, and no trailing zeros.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let digits = match size {
        0.0 => return "0".into(),
        _ if !(1e-4..1e12).contains(&size) => format!("{size:.2e}"),
        100.0.. => count(size.round() as u64),
        _ => trimmed(size, (2.0 - size.log10().floor()) as usize),
    };
    signed(value, digits)
}

/// A sensor's number. Its last digits may be all that varies, so it keeps six.
pub fn reading(value: f64) -> String {
    let size = value.abs();
    if (1e-4..1e6).contains(&size) {
        signed(value, trimmed(size, (5.0 - size.log10().floor()) as usize))
    } else {
        number(value)
    }
}

/// An axis label, short but exact enough to differ from the next one, which is `gap` away.
pub fn tick(value: f64, gap: f64) -> String {
    let size = value.abs();
    if size < gap * 1e-6 {
        return "0".into();
    }
    let (unit, suffix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|unit| size >= unit.0 && gap >= unit.0 / 10.0)
        .unwrap_or((1.0, ""));
    let decimals = (1.0 - (gap / unit).log10().floor()).max(0.0) as usize;
    signed(
        value,
        if size >= 1e12 || decimals > 6 { format!("{size:.1e}") } else { trimmed(size / unit, decimals) + suffix },
    )
}

/// Three decimals. Only 0 and 1 themselves show as certain.
pub fn probability(p: f64) -> String {
    match p {
        _ if p > 0.0 && p < 0.0005 => "<0.001".into(),
        _ if p < 1.0 && p > 0.9995 => ">0.999".into(),
        _ => format!("{p:.3}"),
    }
}

pub fn percent(p: f64) -> String {
    match p {
        _ if p > 0.0 && p < 0.005 => "<1%".into(),
        _ if p < 1.0 && p > 0.995 => ">99%".into(),
        _ => format!("{:.0}%", 100.0 * p),
    }
}

/// A percentage that keeps two digits of a rare event, or of its opposite.
pub fn chance(p: f64) -> String {
    let rarity = p.min(1.0 - p);
    match rarity {
        _ if rarity <= 0.0 || rarity >= 0.095 => percent(p),
        1e-5.. => trimmed(100.0 * p, (-1.0 - rarity.log10().floor()) as usize) + "%",
        _ => (if p < 0.5 { "<0.001%" } else { ">99.999%" }).into(),
    }
}

/// Whether a name has each of the [`words`] of a search, in any order.
pub fn holds_all(name: &str, words: &[String]) -> bool {
    let name = name.to_lowercase();
    words.iter().all(|word| name.contains(word))
}

/// The words of a search, in lower case.
pub fn words(search: &str) -> Vec<String> {
    /// Each word costs a pass over all names.
    const MOST_WORDS: usize = 8;
    search.split_whitespace().take(MOST_WORDS).map(str::to_lowercase).collect()
}

fn trimmed(size: f64, decimals: usize) -> String {
    let digits = format!("{size:.decimals$}");
    if decimals == 0 { digits } else { digits.trim_end_matches('0').trim_end_matches('.').into() }
}

fn signed(value: f64, digits: String) -> String {
    if value < 0.0 { format!("−{digits}") } else { digits }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.0, 0.012345, -19.3714, 20.0, 1234567.8, 1e-9, 3e40].map(number);
        assert_eq!(shown, ["0", "0.0123", "−19.4", "20", "1,234,568", "1.00e-9", "3.00e40"]);
    }

    #[test]
    fn readings_keep_six_digits() {
        assert_eq!([0.0, 1013.25, -0.1 - 0.2, 2.0 / 3.0].map(reading), ["0", "1013.25", "−0.3", "0.666667"]);
    }

    #[test]
    fn rare_events_keep_two_digits() {
        let shown = [0.0, 1e-9, 0.000123, 0.0456, 0.5, 0.9877, 1.0].map(chance);
        assert_eq!(shown, ["0%", "<0.001%", "0.012%", "4.6%", "50%", "98.8%", "100%"]);
    }

    #[test]
    fn neighbouring_ticks_differ() {
        let shown = [(2500.0, 500.0), (1002.0, 2.0), (0.30000000000000004, 0.1), (1e-17, 0.1), (-2e6, 1e6)];
        assert_eq!(shown.map(|(value, gap)| tick(value, gap)), ["2.5k", "1002", "0.3", "0", "−2M"]);
    }
}

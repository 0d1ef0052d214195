//! Suggestions for misspelt names.

/// The known name that `name` most likely misspells, if any is close.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing is quadratic in a name's length, so both the lengths and the names tried are capped.
    const LONGEST: usize = 100;
    const MOST_TRIED: usize = 5_000;
    const LEAST_SIMILARITY: f64 = 0.5;
    if name.len() > LONGEST {
        return None;
    }
    let name = name.trim().to_lowercase();
    let similarity = |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    let tried = known.into_iter().take(MOST_TRIED).filter(|other| other.len() <= LONGEST);
    let close = tried.map(|other| (similarity(other), other)).filter(|c| c.0 >= LEAST_SIMILARITY);
    close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, other)| other)
}

/// The end of a message about an unknown name, such as `; did you mean "listen"?`. It is empty if no name is close.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!("; did you mean {near:?}?")).unwrap_or_default()
}

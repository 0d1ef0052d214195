//! Words and numbers of text formats.

/// Messages quote at most this many characters of a word.
const LONGEST_QUOTE: usize = 60;

/// A word as messages show it.
pub fn quote(word: &str) -> String {
    match word.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &word[..end]),
        None => format!("{word:?}"),
    }
}

/// Numbers with blanks between them, or a message on the first word that is none.
pub fn finite_numbers(text: &str) -> Result<Vec<f64>, String> {
    let number = |word| {
        let number = fast_float2::parse(word).ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| format!("expected a finite number, but found {}", quote(word)))
    };
    text.split_ascii_whitespace().map(number).collect()
}

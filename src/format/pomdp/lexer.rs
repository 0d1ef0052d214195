//! Splits a `.pomdp` file into words and colons. Line breaks mean nothing in this grammar.

use crate::format::quote;
use crate::pomdp::Fault;

pub const HEADS: [&str; 9] = ["T", "O", "R", "discount", "values", "states", "actions", "observations", "start"];

/// A place in the text, always at the start of a word, at a colon or at the end.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: usize,
    /// The line of the last word taken.
    last_line: usize,
}

/// Whether each byte ends a word.
const ENDS_WORD: [bool; 256] = {
    let mut ends = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        ends[byte] = (byte as u8).is_ascii_whitespace() || matches!(byte as u8, b':' | b'#');
        byte += 1;
    }
    ends
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Self { text, at: 0, line: 1, last_line: 1 };
        lexer.advance_to(0);
        lexer
    }

    /// Moves to `at`, and on past blanks and comments.
    #[inline(always)]
    fn advance_to(&mut self, mut at: usize) {
        let bytes = self.text.as_bytes();
        self.last_line = self.line;
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b' ' => at += leading_spaces(&bytes[at..]),
                b':' | b'*'..=b'z' => break,
                b'#' => at += line_length(&bytes[at..]),
                _ if byte.is_ascii_whitespace() => {
                    at += 1;
                    self.line += usize::from(byte == b'\n' || (byte == b'\r' && bytes.get(at) != Some(&b'\n')));
                }
                _ => break,
            }
        }
        self.at = at;
    }

    pub fn is_done(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// The next word, which is empty at a colon and at the end.
    #[inline(always)]
    pub fn peek(&self) -> &'a str {
        let rest = &self.text.as_bytes()[self.at..];
        let length = rest.iter().position(|&byte| ENDS_WORD[byte as usize]).unwrap_or(rest.len());
        &self.text[self.at..self.at + length]
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a str {
        let word = self.peek();
        self.advance_to(self.at + word.len());
        word
    }

    /// Takes a colon, if one is next.
    #[inline(always)]
    pub fn colon(&mut self) -> bool {
        let found = self.text.as_bytes().get(self.at) == Some(&b':');
        if found {
            self.advance_to(self.at + 1);
        }
        found
    }

    /// Takes a word in any letter case, if it is next.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let found = self.peek().eq_ignore_ascii_case(keyword);
        if found {
            self.word();
        }
        found
    }

    /// Takes a number, if one is next.
    #[inline(always)]
    pub fn number(&mut self) -> Option<f64> {
        let rest = &self.text.as_bytes()[self.at..];
        let (number, length) = fast_float2::parse_partial(rest).ok()?;
        if rest.get(length).is_some_and(|&byte| !ENDS_WORD[byte as usize]) {
            return None;
        }
        self.advance_to(self.at + length);
        Some(number)
    }

    /// Takes a whole word of digits, if one is next and it is below `count`.
    #[inline(always)]
    pub fn index_below(&mut self, count: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let (mut at, mut index) = (self.at, 0);
        while let Some(digit @ b'0'..=b'9') = bytes.get(at).copied() {
            index = index * 10 + usize::from(digit - b'0');
            at += 1;
            if index >= count {
                return None;
            }
        }
        if at == self.at || bytes.get(at).is_some_and(|&byte| !ENDS_WORD[byte as usize]) {
            return None;
        }
        self.advance_to(at);
        Some(index)
    }

    /// Whether a list ends here: at the end, at a colon, or at the word that heads a statement.
    pub fn at_end_of_list(&self) -> bool {
        let mut ahead = *self;
        if ahead.keyword("start") {
            let _ = ahead.keyword("include") || ahead.keyword("exclude");
        } else if ahead.word().is_empty() {
            return true;
        }
        ahead.colon()
    }

    /// The words up to the end of the list.
    pub fn list(&mut self) -> impl Iterator<Item = &'a str> {
        std::iter::from_fn(|| (!self.at_end_of_list()).then(|| self.word()))
    }

    /// Whether a known statement begins here.
    pub fn at_statement(&self) -> bool {
        HEADS.contains(&self.peek()) && self.at_end_of_list()
    }

    /// The lines of comment between the next word and the one after it.
    pub fn comments_after_word(&self) -> impl Iterator<Item = &'a str> {
        let mut ahead = *self;
        let end_of_word = self.at + ahead.word().len();
        self.text[end_of_word..ahead.at].split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
    }

    /// The text from the start of the line to the end of the next word.
    pub fn line_so_far(&self) -> &'a str {
        let before = &self.text.as_bytes()[..self.at];
        let start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |at| at + 1);
        self.text[start..self.at + self.peek().len()].trim()
    }

    /// Says that `wanted` should come next, and what does.
    #[cold]
    pub fn expected(&self, wanted: &str) -> Fault {
        let (line, found) = match self.peek() {
            "" if self.is_done() => (self.last_line, "the end of the file".into()),
            _ if self.line > self.last_line && self.at_statement() => (self.last_line, "the next statement".into()),
            "" => (self.line, quote(":")),
            word => (self.line, quote(word)),
        };
        Fault::on_line(line, format!("expected {wanted}, but found {found}"))
    }
}

fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}

/// Counts at least one and at most 16 spaces at once: generated files pad their columns.
#[inline(always)]
fn leading_spaces(bytes: &[u8]) -> usize {
    let others = |chunk: &[u8; 16]| u128::from_le_bytes(*chunk) ^ u128::from_le_bytes([b' '; 16]);
    if bytes.get(1) != Some(&b' ') {
        return 1;
    }
    bytes.first_chunk().map_or(1, |chunk| others(chunk).trailing_zeros() as usize / 8)
}

//! The ids of experiments and of access keys.

use std::fmt;
use std::str::FromStr;

/// 48 bits are short enough to type, and a clash is caught by the primary key.
const DIGITS: usize = 12;

/// A random number, shown as hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) i64);

impl Id {
    pub fn random() -> Self {
        Self((getrandom::u64().expect("the system has a source of randomness") >> (64 - 4 * DIGITS)) as i64)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:0DIGITS$x}", self.0)
    }
}

impl FromStr for Id {
    type Err = String;

    /// Takes one spelling only, since load balancers hash on it.
    fn from_str(text: &str) -> Result<Self, String> {
        let spelt_right = text.len() == DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let number = i64::from_str_radix(text, 16).ok().filter(|_| spelt_right);
        number.map(Self).ok_or_else(|| format!("{text:?} is no id: an id has {DIGITS} hexadecimal digits"))
    }
}

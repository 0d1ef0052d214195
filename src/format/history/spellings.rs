//! Finding the name that a cell means, after a spreadsheet or a data frame has been at it.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::cell;
use crate::pomdp::{Element, Space};

/// A name in lower case and in one Unicode normal form.
pub fn folded(name: &str) -> String {
    name.to_lowercase().nfc().collect()
}

/// The member that each [`folded`] name stands for, where only one does.
pub struct Spellings(HashMap<String, Option<usize>>);

impl Spellings {
    pub fn of<E: Element>(space: &Space<E>) -> Self {
        let mut members = HashMap::default();
        for (at, name) in space.names().iter().enumerate() {
            members.entry(folded(name)).and_modify(|member| *member = None).or_insert(Some(at));
        }
        Self(members)
    }

    /// Undoes what spreadsheets and data frames do to names. A name that the model has always stands.
    pub fn mend<E: Element>(&self, space: &Space<E>, cell: &mut Option<String>) {
        let Some(name) = cell.as_deref().filter(|name| space.get(name).is_none()) else { return };
        match self.0.get(&folded(cell::whole(name))) {
            Some(&Some(at)) => *cell = Some(space.names()[at].clone()),
            None if cell::is_blank(name) => *cell = None,
            _ => {}
        }
    }
}

//! States, actions and observations, and their names.

use std::marker::PhantomData;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{Sensor, suggestion};

/// A member of a [`Space`].
pub trait Element: Copy {
    /// What messages call it.
    const NOUN: &'static str;
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! element {
    ($name:ident, $noun:literal) => {
        #[doc = concat!("The index of one ", $noun, " of a model.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl Element for $name {
            const NOUN: &'static str = $noun;

            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

element!(State, "state");
element!(Action, "action");
element!(Observation, "observation");

/// The named members of one kind. A name is only ever a name: "1" need not be the second member.
#[derive(Clone, Debug, PartialEq)]
pub struct Space<E> {
    names: Vec<String>,
    /// By each name, and also by its composed normal form (NFC) where no member has that name.
    indices: HashMap<String, u32>,
    kind: PhantomData<E>,
}

impl<E: Element> Space<E> {
    /// Fails, with the cause, on no names, an empty name or a name given twice.
    pub fn named<N: Into<String>>(names: impl IntoIterator<Item = N>) -> Result<Self, String> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if names.is_empty() {
            return Err(format!("a model needs at least one {}", E::NOUN));
        }
        let mut indices = HashMap::default();
        indices.reserve(names.len());
        for (index, name) in names.iter().enumerate() {
            if name.is_empty() {
                return Err(format!("{} number {} has an empty name", E::NOUN, index + 1));
            }
            if indices.insert(name.clone(), index as u32).is_some() {
                return Err(format!("the {} {name:?} is named twice", E::NOUN));
            }
        }
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_ascii()) {
            indices.entry(name.nfc().collect()).or_insert(index as u32);
        }
        Ok(Self { names, indices, kind: PhantomData })
    }

    /// Members named "0", "1", and so on.
    pub fn counted(count: usize) -> Result<Self, String> {
        Self::named((0..count).map(|index| index.to_string()))
    }

    /// The number of members, which is never zero.
    #[inline]
    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, element: E) -> &str {
        &self.names[element.index()]
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn iter(&self) -> impl Iterator<Item = E> + Clone + use<E> {
        (0..self.count()).map(E::new)
    }

    /// The member of that name, in whichever Unicode normal form it is given.
    pub fn get(&self, name: &str) -> Option<E> {
        self.get_exact(name).or_else(|| self.get_normalised(name))
    }

    fn get_exact(&self, name: &str) -> Option<E> {
        self.indices.get(name).map(|&index| E::new(index as usize))
    }

    /// The member that a name beyond ASCII stands for once it is in NFC.
    pub fn get_normalised(&self, name: &str) -> Option<E> {
        (!name.is_ascii()).then(|| self.get_exact(&name.nfc().collect::<String>())).flatten()
    }

    /// The member of that name, or a message that suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<E, String> {
        self.get(name).ok_or_else(|| {
            let unknown = format!("no {} is named {name:?}", E::NOUN);
            if name.contains(char::REPLACEMENT_CHARACTER) {
                return format!("{unknown}: the name has bytes that are not UTF-8 text");
            }
            unknown + &suggestion(name, self.names.iter().map(String::as_str))
        })
    }
}

/// A model's three spaces.
#[derive(Clone, Debug, PartialEq)]
pub struct Spaces {
    pub states: Space<State>,
    pub actions: Space<Action>,
    pub observations: Space<Observation>,
    /// The named sensors. Most models have none.
    pub sensors: Vec<Sensor>,
}

impl Spaces {
    /// Spaces with no named sensors.
    pub fn new(states: Space<State>, actions: Space<Action>, observations: Space<Observation>) -> Self {
        Self { states, actions, observations, sensors: Vec::new() }
    }

    /// The row of the transition and observation tables that holds this action and state.
    #[inline]
    pub fn row(&self, action: Action, state: State) -> usize {
        action.index() * self.states.count() + state.index()
    }

    /// The inverse of [`Spaces::row`].
    pub fn row_key(&self, row: usize) -> (Action, State) {
        (Action::new(row / self.states.count()), State::new(row % self.states.count()))
    }

    /// The number of rows in each table.
    pub fn rows(&self) -> usize {
        self.actions.count() * self.states.count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_names_not_indices() {
        let space = Space::<State>::named(["2", "1"]).unwrap();
        assert_eq!(space.find("2"), Ok(State(0)));
        assert_eq!(space.find("1"), Ok(State(1)));
        assert!(space.find("0").is_err());
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        let space = Space::<Action>::named(["listen", "open-left"]).unwrap();
        assert_eq!(space.find("Lisen").unwrap_err(), r#"no action is named "Lisen"; did you mean "listen"?"#);
        assert_eq!(space.find("jump").unwrap_err(), r#"no action is named "jump""#);
    }

    #[test]
    fn repeated_names_are_refused() {
        assert!(Space::<State>::named(["a", "b", "a"]).unwrap_err().contains("twice"));
    }
}

//! The names, lists and wildcards with which JSON models and priors pick rows and outcomes.
//!
//! `*` and `=` are special only in a model that has no member of that name.

use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::json::each;
use crate::pomdp::{Element, Fault, Faults, Space};

/// Every member.
pub(super) const ALL: &str = "*";
/// The outcome that has the same name as the row's state.
const SAME: &str = "=";

/// One name or a list of them.
///
/// Client generators stumble on such unions. So schemas show the field as a string, and a field
/// with the plural name takes the list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub(super) fn of<E: Element>(space: &Space<E>, element: E) -> Self {
        Self::One(space.name(element).into())
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NamesVisitor)
    }
}

struct NamesVisitor;

impl<'de> Visitor<'de> for NamesVisitor {
    type Value = Names;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name as a string, or a list of names")
    }

    fn visit_str<E>(self, name: &str) -> Result<Names, E> {
        Ok(Names::One(name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Names, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(names)).map(Names::Many)
    }
}

/// Declares a JSON entry that picks actions and states, with further fields.
macro_rules! selecting {
    ($(#[$attribute:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Left out, or `*`, for all.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(value_type = Option<String>, nullable = false)]
            pub action: Option<Names>,
            /// Several actions, in place of `action`.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(nullable = false)]
            pub actions: Option<Vec<String>>,
            /// In rows of observations, the state arrived in. Left out, or `*`, for all.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(value_type = Option<String>, nullable = false)]
            pub state: Option<Names>,
            /// Several states, in place of `state`.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schema(nullable = false)]
            pub states: Option<Vec<String>>,
            $($fields)*
        }
    };
}
pub(super) use selecting;

/// The members that an entry covers.
#[derive(Clone, Debug)]
pub(super) enum Selection<E> {
    All(usize),
    Listed(Vec<E>),
}

impl<E: Element> Selection<E> {
    /// Reads `field` and the field with its plural name. With neither, all members are meant.
    pub fn of(
        space: &Space<E>,
        field: &str,
        names: &Option<Names>,
        plural: &Option<Vec<String>>,
    ) -> Result<Self, Faults> {
        match (names, plural) {
            (None, None) => Ok(Self::All(space.count())),
            (Some(_), Some(_)) => {
                Err(Fault::at(format!("/{field}s"), format!("give {field} or {field}s, not both")).into())
            }
            (Some(Names::One(name)), None) => {
                Self::named(space, name).map_err(|c| Fault::at(format!("/{field}"), c).into())
            }
            (Some(Names::Many(names)), None) => Self::listed(space, names).map_err(|f| f.under(&format!("/{field}"))),
            (None, Some(names)) => Self::listed(space, names).map_err(|faults| faults.under(&format!("/{field}s"))),
        }
    }

    fn named(space: &Space<E>, name: &str) -> Result<Self, String> {
        if name == ALL && space.get(ALL).is_none() {
            return Ok(Self::All(space.count()));
        }
        Ok(Self::Listed(vec![space.find(name)?]))
    }

    pub fn listed(space: &Space<E>, names: &[String]) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        if names.is_empty() {
            faults.push(Fault::at("", format!("the list needs at least one {}", E::NOUN)));
        }
        let (mut members, mut all) = (Vec::new(), false);
        for one in
            each(&mut faults, names, |at, name| Self::named(space, name).map_err(|c| Fault::at(format!("/{at}"), c)))
        {
            match one {
                Self::All(_) => all = true,
                Self::Listed(one) => members.extend(one),
            }
        }
        members.sort_by_key(|member| member.index());
        members.dedup_by_key(|member| member.index());
        faults.or(if all { Self::All(space.count()) } else { Self::Listed(members) })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::All(count) => *count,
            Self::Listed(members) => members.len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = E> + Clone + '_ {
        (0..self.count()).map(|at| match self {
            Self::All(_) => E::new(at),
            Self::Listed(members) => members[at],
        })
    }
}

/// An outcome, which may depend on the row that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Outcome {
    Fixed(u32),
    Same,
}

impl Outcome {
    pub fn named<E: Element>(space: &Space<E>, name: &str) -> Result<Self, String> {
        if name == SAME && space.get(SAME).is_none() {
            return Ok(Self::Same);
        }
        Ok(Self::Fixed(space.find(name)?.index() as u32))
    }

    pub fn in_row<E: Element>(self, space: &Space<E>, state: &str) -> Result<u32, String> {
        match self {
            Self::Fixed(outcome) => Ok(outcome),
            Self::Same => space.get(state).map(|same| same.index() as u32).ok_or_else(|| {
                format!("{SAME:?} stands for the {} named like the state {state:?}, but there is none", E::NOUN)
            }),
        }
    }
}

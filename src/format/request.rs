//! Checks of a call's fields. The service makes them, and so does a controller that cannot reach it.

use std::collections::{BTreeMap, BTreeSet};

use crate::pomdp::{Action, Element, Fault, Faults, Space, Spaces};

/// Characters in a name, an episode's id, a source or a time.
pub const NAME_LENGTH: usize = 200;
/// Bytes in the keys and values of one step's context.
const CONTEXT_BYTES: usize = 16 << 10;

/// Why `text` cannot be a name, if it cannot.
pub fn check_name(what: &str, text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        Err(format!("{what} must not be blank"))
    } else if text.chars().count() > NAME_LENGTH {
        Err(format!("{what} may have at most {NAME_LENGTH} characters"))
    } else if text.contains(char::is_control) {
        Err(format!("{what} must not hold control characters"))
    } else {
        Ok(())
    }
}

pub fn check_episode_id(id: &str) -> Result<(), String> {
    if matches!(id, "." | "..") {
        return Err(format!("{id:?} cannot be an episode's id, since clients drop it from a URL"));
    }
    check_name("an episode's id", id)
}

pub fn check_context(context: &BTreeMap<String, String>) -> Result<(), String> {
    let bytes: usize = context.iter().map(|(key, value)| key.len() + value.len()).sum();
    if bytes <= CONTEXT_BYTES {
        return Ok(());
    }
    Err(format!(
        "the context has {bytes} bytes, and the limit is {CONTEXT_BYTES}; give a link in place of a large text"
    ))
}

/// Notes why a field is wrong, if it is given and is.
pub fn check(faults: &mut Faults, pointer: &str, checked: Option<Result<(), String>>) {
    if let Some(Err(cause)) = checked {
        faults.push(Fault::at(pointer, cause));
    }
}

/// Looks a field's name up, or notes why that fails.
pub fn find<E: Element>(faults: &mut Faults, pointer: &str, space: &Space<E>, name: &str) -> Option<E> {
    faults.note(space.find(name).map_err(|cause| Fault::at(pointer, cause)))
}

/// Checks what tells an oracle which moment is meant.
pub fn check_note(faults: &mut Faults, time: Option<&str>, context: Option<&BTreeMap<String, String>>) {
    check(faults, "/time", time.map(|time| check_name("the time", time)));
    check(faults, "/context", context.map(check_context));
}

/// The actions that advice may give, each once and in the model's order.
pub fn allowed_actions(faults: &mut Faults, spaces: &Spaces, names: Option<&[String]>) -> Option<Vec<Action>> {
    if names?.is_empty() {
        faults.push(Fault::at("/allowed_actions", "allowed_actions is empty, so no action could be advised"));
    }
    let named = names?.iter().enumerate();
    let found = named.filter_map(|(at, name)| find(faults, &format!("/allowed_actions/{at}"), &spaces.actions, name));
    Some(found.collect::<BTreeSet<_>>().into_iter().collect())
}

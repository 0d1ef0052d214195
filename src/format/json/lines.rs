//! Finds the line that a JSON pointer leads to.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use super::member;
use crate::format::text::line_at;
use crate::pomdp::Faults;

/// Gives each fault that has a pointer the line of its value, or of the nearest value that holds it.
pub fn add(text: &str, mut faults: Faults) -> Faults {
    let root = serde_json::from_str::<&RawValue>(text).ok().filter(|root| root.get().contains('\n'));
    let Some(root) = root else { return faults };
    // Each list and object is split once, however many faults lie in it.
    let mut split = HashMap::new();
    for place in faults.listed_mut().iter_mut().map(|fault| &mut fault.place).filter(|place| place.line.is_none()) {
        let mut value = root;
        for token in place.pointer.iter().flat_map(|pointer| pointer.split('/').skip(1)) {
            match split.entry(value.get().as_ptr()).or_insert_with(|| children(value)).get(&format!("/{token}")) {
                Some(child) => value = child,
                None => break,
            }
        }
        let offset = value.get().as_ptr().addr() - text.as_ptr().addr();
        place.line = (!std::ptr::eq(value, root)).then(|| line_at(text, offset));
    }
    faults
}

/// By the last part of their pointers.
fn children(value: &RawValue) -> HashMap<String, &RawValue> {
    let items = serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_default();
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()).unwrap_or_default();
    let items = items.into_iter().enumerate().map(|(index, item)| (format!("/{index}"), item));
    items.chain(fields.into_iter().map(|(key, field)| (member("", &key), field))).collect()
}

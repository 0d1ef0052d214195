//! The shapes of requests and replies. Their doc comments are the spec's descriptions.

mod control;
mod episodes;
mod experiments;
mod history;
mod keys;
mod learning;
mod oracle;
mod posterior;

pub use control::*;
pub use episodes::*;
pub use experiments::*;
pub use history::*;
pub use keys::*;
pub use learning::*;
pub use oracle::*;
pub use posterior::*;

use serde::Deserialize;
use utoipa::IntoParams;

use super::Reply;
use super::extract::bad_option;
use crate::domain::Micros;

const USUAL_PAGE: i32 = 100;
const LARGEST_PAGE: i32 = 1_000;

/// Declares a page of a list.
macro_rules! list {
    ($(#[$attribute:meta])* $name:ident of $item:ty) => {
        $(#[$attribute])*
        #[derive(serde::Serialize, utoipa::ToSchema)]
        pub struct $name {
            pub items: Vec<$item>,
            /// Pass it as `cursor` for the next page. The last page has none.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub next: Option<String>,
        }
    };
}
use list;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The most items in a page [default: 100]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<i32>,
}

impl Paging {
    /// Where the page begins, and its size.
    pub fn read<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Reply<(Option<T>, u32)> {
        let unknown = || bad_option("the cursor is not the `next` of a page of this list");
        let cursor = self.cursor.as_deref().map(|text| parse(text).ok_or_else(unknown)).transpose()?;
        Ok((cursor, bounded("limit", self.limit.unwrap_or(USUAL_PAGE))?))
    }

    /// [`Paging::read`] for a list whose cursor is a number.
    pub fn numbered<T: std::str::FromStr>(&self) -> Reply<(Option<T>, u32)> {
        self.read(|text| text.parse().ok())
    }
}

fn bounded(name: &str, size: i32) -> Reply<u32> {
    if !(1..=LARGEST_PAGE).contains(&size) {
        return Err(bad_option(format!("{name} must be from 1 to {LARGEST_PAGE}")));
    }
    Ok(size as u32)
}

/// A time in RFC 3339.
pub fn timestamp(time: Micros) -> String {
    jiff::Timestamp::from_microsecond(time).unwrap_or_default().to_string()
}

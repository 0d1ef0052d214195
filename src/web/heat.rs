//! Heat maps: tables of probabilities, shaded by size.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::text;

/// The number of shades in the style sheet, besides none.
const SHADES: f64 = 8.0;
/// With more columns, the cells are too narrow for digits, and a pointer shows them.
const MOST_NUMBERED: usize = 10;
/// Headings that are longer than this in all would make the map too wide, and are turned upright.
const WIDEST_HEADINGS: usize = 36;

pub struct HeatMap<'a> {
    pub caption: &'a str,
    /// What a column's name is to a row, as in "then" or "at step".
    pub relation: &'a str,
    pub columns: &'a [String],
    /// Each row's name, with a probability for each column.
    pub rows: Vec<(&'a str, Vec<f64>)>,
}

impl HeatMap<'_> {
    /// The cells for which `is_marked(row, column)` holds get a ring.
    pub fn draw(&self, is_marked: impl Fn(usize, usize) -> bool) -> Markup {
        let numbered = self.columns.len() <= MOST_NUMBERED;
        let upright = self.columns.iter().map(|name| name.chars().count()).sum::<usize>() > WIDEST_HEADINGS;
        html! {
            figure.heat {
                figcaption { (self.caption) }
                .scroll { table.numbered[numbered].upright[upright] {
                    thead { tr { td {} @for name in self.columns { th scope="col" { span { (name) } } } } }
                    tbody {
                        @for (row, (name, cells)) in self.rows.iter().enumerate() { tr {
                            th scope="row" { (name) }
                            @for (column, &p) in cells.iter().enumerate() {
                                @if p > 0.0 || is_marked(row, column) {
                                    @let words = format!("{name} {} {}: {}", self.relation, self.columns[column], text::chance(p));
                                    td.{ "shade-" (shade(p)) }.marked[is_marked(row, column)] title=(words) {
                                        @if numbered { (text::percent(p)) }
                                    }
                                } @else {
                                    td {}
                                }
                            }
                        } }
                    }
                } }
            }
        }
    }
}

/// The square root spreads the small probabilities, where most of a table's cells are.
fn shade(p: f64) -> u8 {
    (p.sqrt() * SHADES).round().min(SHADES) as u8
}

/// The `most` items with the highest scores, in ascending order of the items themselves.
pub fn highest<T: Ord>(scored: impl IntoIterator<Item = (T, f64)>, most: usize) -> Vec<T> {
    let mut scored: Vec<_> = scored.into_iter().collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut kept: Vec<T> = scored.into_iter().take(most).map(|(item, _)| item).collect();
    kept.sort();
    kept
}

/// The `most` items whose greatest probability is highest, in ascending order, and the number of distinct items.
pub fn likeliest<T: Ord>(probabilities: impl IntoIterator<Item = (T, f64)>, most: usize) -> (Vec<T>, usize) {
    let mut peaks = BTreeMap::<T, f64>::new();
    for (item, p) in probabilities {
        peaks.entry(item).and_modify(|peak| *peak = peak.max(p)).or_insert(p);
    }
    let distinct = peaks.len();
    (highest(peaks, most), distinct)
}

//! The ways in which each cell of a model can come about.

use super::{Leak, Row};

/// Each cell's probability is a sum of *terms*, and each term a product of components. Cells are
/// numbered through the transitions, then the observations, then the start. A certain cell has no terms.
#[derive(Debug)]
pub struct Terms {
    of_cell: Vec<u32>,
    of_term: Vec<u32>,
    components: Vec<u32>,
}

/// The probability of one combination of components.
#[inline]
pub fn product(term: &[u32], theta: &[f64]) -> f64 {
    term.iter().map(|&component| theta[component as usize]).product()
}

impl Terms {
    pub fn new() -> Self {
        Self { of_cell: vec![0], of_term: vec![0], components: Vec::new() }
    }

    pub fn cells(&self) -> usize {
        self.of_cell.len() - 1
    }

    #[inline]
    pub fn of(&self, cell: usize) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        let bounds = &self.of_term[self.of_cell[cell] as usize..=self.of_cell[cell + 1] as usize];
        bounds.windows(2).map(|term| &self.components[term[0] as usize..term[1] as usize])
    }

    /// For each of some consecutive cells, counted from `first`, the first that comes about in the same ways.
    /// Cells that are certain must have the same one of these `probabilities` too.
    pub fn twins(&self, first: usize, probabilities: &[f64]) -> Vec<u32> {
        let mut seen = foldhash::HashMap::default();
        let twin = |(at, probability): (usize, &f64)| {
            let bounds = &self.of_term[self.of_cell[first + at] as usize..=self.of_cell[first + at + 1] as usize];
            let components = &self.components[bounds[0] as usize..bounds[bounds.len() - 1] as usize];
            // The same components could be parted into terms in other ways, but then the mean would differ.
            *seen.entry((components, bounds.len(), probability.to_bits())).or_insert(at as u32)
        };
        probabilities.iter().enumerate().map(twin).collect()
    }

    /// Adds the next row, and returns its cells. The probabilities of uncertain ones are yet to be
    /// filled in. `offsets` gives each Dirichlet's first component.
    pub fn push_row(
        &mut self,
        given: impl Iterator<Item = (u32, f64)>,
        uncertain: Option<&Row>,
        leak: Option<&Leak>,
        offsets: &[usize],
    ) -> Vec<(u32, f64)> {
        let given = given.filter(|cell| cell.1 != 0.0);
        let (factors, mut outcomes) = match (uncertain, leak) {
            (Some(row), _) => (&row.factors[..], row.outcomes.clone()),
            (None, Some(_)) => (&[][..], given.map(|cell| cell.0).collect()),
            (None, None) => {
                let cells: Vec<_> = given.collect();
                self.of_cell.extend(cells.iter().map(|_| self.of_term.len() as u32 - 1));
                return cells;
            }
        };
        let combinations = outcomes.len();
        outcomes.extend(leak.iter().flat_map(|leak| &leak.outcomes));
        let mut ways: Vec<usize> = (0..outcomes.len()).collect();
        ways.sort_by_key(|&way| outcomes[way]);
        let mut cells = Vec::new();
        for same in ways.chunk_by(|&a, &b| outcomes[a] == outcomes[b]) {
            for &way in same {
                // A leak's first component is for all of the row's own outcomes.
                let leaked = (way + 1).saturating_sub(combinations);
                self.components.extend(leak.map(|leak| (offsets[leak.dirichlet] + leaked) as u32));
                let mut rest = way;
                for &factor in factors.iter().rev().filter(|_| leaked == 0) {
                    let size = offsets[factor + 1] - offsets[factor];
                    self.components.push((offsets[factor] + rest % size) as u32);
                    rest /= size;
                }
                self.of_term.push(self.components.len() as u32);
            }
            self.of_cell.push(self.of_term.len() as u32 - 1);
            cells.push((outcomes[same[0]], 1.0));
        }
        cells
    }
}

//! Vector kernels. The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// Alpha vectors compared at once: eight AVX2 registers, which hides the latency of a multiply-add.
pub const LANES: usize = 64;

/// With no more vectors than this, a search reads one cache line for each state.
const FEW: usize = 16;

/// One state's entries of [`LANES`] alpha vectors.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

/// The highest score so far, and the vector that has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Best {
    pub score: f32,
    pub vector: u32,
}

impl Best {
    pub const NONE: Self = Self { score: f32::NEG_INFINITY, vector: 0 };
}

/// Runs `code` compiled for the best instruction set. Only what is inlined into it gains.
#[inline(always)]
pub fn vectorized<T>(code: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(code)
}

/// Finds the best vector for each of several sparse beliefs; the first wins a tie.
///
/// `groups` has `states + 1` rows for each [`LANES`] vectors. The last of them is added to the scores.
pub struct Search<'a, F> {
    pub groups: &'a [Lanes],
    pub states: usize,
    /// How many vectors there are. The lanes after them are hidden.
    pub vectors: usize,
    /// The (state, weight) pairs of the belief with this number.
    pub belief: F,
    pub best: &'a mut [Best],
}

impl<F: Fn(usize) -> I, I: Iterator<Item = (u32, f32)>> WithSimd for Search<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.vectors <= FEW { self.within::<S, FEW>(simd) } else { self.within::<S, LANES>(simd) }
    }
}

impl<F: Fn(usize) -> I, I: Iterator<Item = (u32, f32)>> Search<'_, F> {
    pub fn run(self) {
        Arch::new().dispatch(self);
    }

    /// Looks at the first `WIDTH` lanes of each group.
    #[inline(always)]
    fn within<S: Simd, const WIDTH: usize>(self, simd: S) {
        self.best.fill(Best::NONE);
        // With the group outermost, its rows stay in cache for all the beliefs.
        for (number, group) in self.groups.chunks_exact(self.states + 1).enumerate() {
            for (belief, best) in self.best.iter_mut().enumerate() {
                let mut scores: [f32; WIDTH] =
                    *group[self.states].0.first_chunk().expect("it is no wider than a group");
                let sums = S::as_mut_simd_f32s(&mut scores).0;
                for (state, weight) in (self.belief)(belief) {
                    let (weight, row) = (simd.splat_f32s(weight), S::as_simd_f32s(&group[state as usize].0).0);
                    for at in 0..WIDTH / S::F32_LANES {
                        sums[at] = simd.mul_add_e_f32s(weight, row[at], sums[at]);
                    }
                }
                let score = simd.reduce_max_f32s(sums.iter().fold(sums[0], |a, &b| simd.max_f32s(a, b)));
                if score > best.score {
                    let lanes =
                        scores.iter().zip(0..).map(|(&other, lane)| if other == score { lane } else { u32::MAX });
                    *best = Best { score, vector: (number * LANES) as u32 + lanes.fold(LANES as u32 - 1, u32::min) };
                }
            }
        }
    }
}

/// Σ a·b, in an order that compilers can vectorise.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    const WIDTH: usize = 8;
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<WIDTH>(), b[..a.len()].as_chunks::<WIDTH>());
    let mut sums = [0.0; WIDTH];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for at in 0..WIDTH {
            sums[at] += a[at] * b[at];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7])) + rest
}

/// sum += a ⊙ b
#[inline(always)]
pub fn add_product(sum: &mut [f64], a: &[f64], b: &[f64]) {
    for ((sum, a), b) in sum.iter_mut().zip(a).zip(b) {
        *sum += a * b;
    }
}

/// sum += factor · a
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, a: &[f64]) {
    for (sum, a) in sum.iter_mut().zip(a) {
        *sum += factor * a;
    }
}

/// The least and the greatest of `values` and zero.
#[inline(always)]
pub fn extent(values: &[f64]) -> (f64, f64) {
    const WIDTH: usize = 8;
    let (mut low, mut high) = ([0.0; WIDTH], [0.0; WIDTH]);
    let (chunks, rest) = values.as_chunks::<WIDTH>();
    for chunk in chunks {
        for at in 0..WIDTH {
            low[at] = if chunk[at] < low[at] { chunk[at] } else { low[at] };
            high[at] = if chunk[at] > high[at] { chunk[at] } else { high[at] };
        }
    }
    (low.iter().chain(rest).fold(0.0, |a, &b| b.min(a)), high.iter().chain(rest).fold(0.0, |a, &b| b.max(a)))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn searches_agree_with_plain_code_at_every_width() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            // Small whole numbers add exactly in any order, and tie often.
            let (states, vectors) =
                (rng.random_range(1..20), [FEW, LANES, 2 * LANES, 3 * LANES][rng.random_range(0..4)]);
            let mut groups = vec![Lanes([0.0; LANES]); vectors.div_ceil(LANES) * (states + 1)];
            for (row, lanes) in groups.iter_mut().enumerate() {
                let is_bias = row % (states + 1) == states;
                lanes.0.fill_with(|| {
                    if is_bias {
                        [0.0, f32::NEG_INFINITY][rng.random_range(0..2)]
                    } else {
                        rng.random_range(-4..5) as f32
                    }
                });
            }
            let mut weight = || (rng.random_range(0..states as u32), rng.random_range(1..4) as f32);
            let beliefs: Vec<Vec<_>> = (0..6).map(|len| (0..len).map(|_| weight()).collect()).collect();
            let entry = |vector: usize, row: usize| groups[vector / LANES * (states + 1) + row].0[vector % LANES];
            let plainly = |belief: &Vec<(u32, f32)>| {
                let score = |vector| {
                    entry(vector, states) + belief.iter().map(|&(s, w)| w * entry(vector, s as usize)).sum::<f32>()
                };
                let all = (0..vectors).map(|vector| Best { score: score(vector), vector: vector as u32 });
                all.fold(Best::NONE, |best, other| if other.score > best.score { other } else { best })
            };
            for width in 0..5 {
                let mut best = vec![Best::NONE; beliefs.len()];
                let search = Search {
                    groups: &groups,
                    states,
                    vectors,
                    belief: |at: usize| beliefs[at].iter().copied(),
                    best: &mut best,
                };
                match width {
                    0 => search.run(),
                    1 => search.with_simd(pulp::Scalar),
                    2 => search.with_simd(pulp::Scalar128b),
                    3 => search.with_simd(pulp::Scalar256b),
                    _ => search.with_simd(pulp::Scalar512b),
                }
                assert_eq!(best, beliefs.iter().map(plainly).collect::<Vec<_>>(), "width {width}");
            }
        }
    }

    #[test]
    fn reductions_agree_with_plain_code_at_every_length() {
        let rng = &mut ChaCha8Rng::seed_from_u64(2);
        for len in 0..40 {
            let [a, b] =
                [len, len + 3].map(|len| (0..len).map(|_| f64::from(rng.random_range(-99..99))).collect::<Vec<_>>());
            assert_eq!(vectorized(|| dot(&a, &b)), a.iter().zip(&b).map(|(a, b)| a * b).sum::<f64>());
            assert_eq!(
                vectorized(|| extent(&a)),
                a.iter().fold((0.0, 0.0), |(low, high), a| (a.min(low), a.max(high)))
            );
        }
    }
}

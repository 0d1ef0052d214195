//! Vector kernels. The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// Alpha vectors compared at once: eight AVX2 registers, which hides the latency of a multiply-add.
pub const LANES: usize = 64;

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
/// `blocks` has `states + 1` rows for each [`LANES`] vectors. The last of them is added to the scores.
pub struct Search<'a, F> {
    pub blocks: &'a [Lanes],
    pub states: usize,
    /// The (state, weight) pairs of the belief with this number.
    pub belief: F,
    pub best: &'a mut [Best],
}

impl<F: Fn(usize) -> I, I: Iterator<Item = (u32, f32)>> Search<'_, F> {
    pub fn run(self) {
        Arch::new().dispatch(self);
    }
}

impl<F: Fn(usize) -> I, I: Iterator<Item = (u32, f32)>> WithSimd for Search<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.best.fill(Best::NONE);
        // With the block outermost, its rows stay in cache for all the beliefs.
        for (number, block) in self.blocks.chunks_exact(self.states + 1).enumerate() {
            for (belief, best) in self.best.iter_mut().enumerate() {
                let mut scores = block[self.states];
                let sums = S::as_mut_simd_f32s(&mut scores.0).0;
                for (state, weight) in (self.belief)(belief) {
                    let (weight, row) = (simd.splat_f32s(weight), S::as_simd_f32s(&block[state as usize].0).0);
                    for at in 0..LANES / S::F32_LANES {
                        sums[at] = simd.mul_add_e_f32s(weight, row[at], sums[at]);
                    }
                }
                let score = simd.reduce_max_f32s(sums.iter().fold(sums[0], |a, &b| simd.max_f32s(a, b)));
                if score > best.score {
                    let lanes =
                        scores.0.iter().zip(0..).map(|(&other, lane)| if other == score { lane } else { u32::MAX });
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

//! Sharing work among threads, at no cost when there is only one.

use rayon::prelude::*;

/// Runs `job` on each share, in rayon's current pool if there are several.
pub fn each<T: Send, R: Send>(shares: impl IntoIterator<Item = T>, job: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let shares: Vec<T> = shares.into_iter().collect();
    if shares.len() == 1 { shares.into_iter().map(job).collect() } else { shares.into_par_iter().map(job).collect() }
}

/// The length of each of `threads` shares of `count` items.
pub fn share(count: usize, threads: usize) -> usize {
    count.div_ceil(threads).max(1)
}

//! Sharing work among threads, at no cost when there is only one.

use rayon::prelude::*;

/// Runs `job` on each item, in rayon's current pool if there are several.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, job: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    if items.len() == 1 { items.into_iter().map(job).collect() } else { items.into_par_iter().map(job).collect() }
}

/// The length of the chunks that split `count` items among `threads`.
pub fn chunk_len(count: usize, threads: usize) -> usize {
    count.div_ceil(threads).max(1)
}

//! What has been learned, stored so that a restart need not learn it again.

use super::sql::{Sql, first, json};
use super::{Result, Store};
use crate::domain::Id;
use crate::learn::Checkpoint;

impl Store {
    /// Replaces the experiment's checkpoint, unless the stored one is from later in the log.
    pub async fn save_checkpoint(&self, experiment: Id, checkpoint: Checkpoint) -> Result<()> {
        let sql = Sql::new(
            "INSERT INTO checkpoints SELECT id, ?, ?, ? FROM experiments WHERE id = ? AND deleted_at IS NULL
             ON CONFLICT (experiment) DO UPDATE SET seq = excluded.seq, counts = excluded.counts, cache = excluded.cache
             WHERE excluded.seq >= checkpoints.seq",
        )
        .bind(checkpoint.position)
        .bind(json(&checkpoint.counts))
        .bind(checkpoint.cache)
        .bind(experiment);
        self.pools.writes.execute(sql).await.map(drop)
    }

    /// The learner's cache, if one was stored.
    pub async fn cache(&self, experiment: Id) -> Result<Option<Vec<u8>>> {
        let sql = Sql::new("SELECT cache FROM checkpoints WHERE experiment = ?").bind(experiment);
        first(&self.pools.reads.fetch(sql).await?, |row| row.get())
    }
}

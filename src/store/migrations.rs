//! The schema's migrations. They are listed by hand, since sqlx's macro for that compiles all of sqlx a second time.

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../migrations/", $name, ".sql")))),*]
    };
}

const FILES: &[(&str, &str)] = &files!["0001_experiments_and_their_logs", "0002_units"];

pub(super) fn migrator() -> Migrator {
    let migration = |&(name, sql): &(&str, &'static str)| {
        let (version, about) = name.split_once('_').expect("a migration's name begins with its version");
        let version = version.parse().expect("a version is a number");
        Migration::new(version, about.replace('_', " ").into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations(FILES.iter().map(migration).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_list_is_what_sqlx_finds_in_the_folder() {
        let found = Migrator::new(std::path::Path::new("migrations")).await.unwrap();
        let facts = |all: Migrator| -> Vec<_> {
            all.iter().map(|own| (own.version, own.description.to_string(), own.checksum.to_vec(), own.no_tx)).collect()
        };
        assert_eq!(facts(migrator()), facts(found));
    }
}

use std::path::PathBuf;
use std::sync::Arc;

use medusa::internal::Id;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

/// An empty database, which is removed with its last clone.
#[derive(Clone)]
pub struct Database {
    pub url: String,
    home: Arc<Home>,
}

struct Home {
    folder: TempDir,
    /// The URL that the database was created through, and its name.
    on_postgres: Option<(String, String)>,
}

impl Database {
    /// On Postgres if `DATABASE_URL` names a server, and else a SQLite file.
    pub fn new() -> Self {
        let Some(server) = std::env::var("DATABASE_URL").ok().filter(|url| url.starts_with("postgres")) else {
            return Self::sqlite();
        };
        let name = format!("medusa_test_{}", Id::random());
        Self::at(&server).execute(&format!("CREATE DATABASE {name}"));
        // A parameter overrides the URL's path.
        let url = format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' });
        Self { url, home: Arc::new(Home { folder: TempDir::new().unwrap(), on_postgres: Some((server, name)) }) }
    }

    pub fn sqlite() -> Self {
        let database = Self::at("");
        Self { url: format!("sqlite://{}", database.file("medusa.db").display()), ..database }
    }

    /// A database that is someone else's to remove.
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), home: Arc::new(Home { folder: TempDir::new().unwrap(), on_postgres: None }) }
    }

    /// A place for a scratch file.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.folder.path().join(name)
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.numbers(sql);
    }

    /// The first column of a query's rows.
    #[track_caller]
    pub fn numbers(&self, sql: &str) -> Vec<i64> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        let query = async {
            sqlx::Result::Ok(if self.url.starts_with("sqlite") {
                SqliteConnection::connect(&self.url).await?.fetch_all(sql).await?.iter().map(|row| row.get(0)).collect()
            } else {
                PgConnection::connect(&self.url).await?.fetch_all(sql).await?.iter().map(|row| row.get(0)).collect()
            })
        };
        wait_for(query)
    }

    /// Holds up every write to the log for as long as `meanwhile` runs.
    pub fn while_locked(&self, meanwhile: impl FnOnce()) {
        wait_for(async {
            if self.url.starts_with("sqlite") {
                let mut connection = SqliteConnection::connect(&self.url).await?;
                connection.execute("BEGIN IMMEDIATE").await?;
                meanwhile();
                connection.close().await
            } else {
                let mut connection = PgConnection::connect(&self.url).await?;
                connection.execute("BEGIN; LOCK TABLE log IN EXCLUSIVE MODE").await?;
                meanwhile();
                connection.close().await
            }
        });
    }

    /// Gives it the schema as of one migration.
    pub fn migrate_to(&self, version: i64) {
        wait_for(async {
            let migrations = sqlx::migrate::Migrator::new(std::path::Path::new("migrations")).await?;
            Ok(if self.url.starts_with("sqlite") {
                migrations
                    .run_to(version, &mut SqliteConnection::connect(&format!("{}?mode=rwc", self.url)).await?)
                    .await
            } else {
                migrations.run_to(version, &mut PgConnection::connect(&self.url).await?).await
            }?)
        });
    }
}

#[track_caller]
fn wait_for<T>(work: impl Future<Output = sqlx::Result<T>>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work).unwrap()
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Some((server, name)) = &self.on_postgres {
            Database::at(server).execute(&format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

//! Statements and rows that do not care which database they are for.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Database, Decode, Encode, Postgres, Row as _, Sqlite, Type};

use super::{Id, Result};

/// The most rows in one `VALUES` list. More would bloat the plans that Postgres keeps.
pub const MOST_ROWS: usize = 256;

/// A parameter. Postgres needs to know the type of a null too.
#[derive(Clone)]
pub enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Flag(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! values {
    ($($type:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )*};
}

values! {
    i64 => Integer(|number| number),
    u64 => Integer(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    u32 => Integer(i64::from),
    Id => Integer(|id| id.0),
    f64 => Real(|number| number),
    bool => Flag(|flag| flag),
    String => Text(|text| text),
    &str => Text(String::from),
    Vec<u8> => Bytes(|bytes| bytes),
}

impl Value {
    fn null(&self) -> Self {
        match self {
            Self::Integer(_) => Self::Integer(None),
            Self::Real(_) => Self::Real(None),
            Self::Flag(_) => Self::Flag(None),
            Self::Text(_) => Self::Text(None),
            Self::Bytes(_) => Self::Bytes(None),
        }
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys")
}

/// A statement with `?` for each parameter. Its text is made of constants alone, so that no input
/// can become SQL.
pub struct Sql {
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Adds `(VALUES …)` with at least one row and at most [`MOST_ROWS`].
    ///
    /// Rows of nulls pad the list to a power of two, so that few statements need preparing.
    pub fn rows<const N: usize>(mut self, rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        let first = self.values.len();
        self.values.extend(rows.into_iter().flatten());
        let padded = ((self.values.len() - first) / N).next_power_of_two();
        while self.values.len() < first + padded * N {
            self.values.push(self.values[self.values.len() - N].null());
        }
        let row = format!("({})", ["?"; N].join(","));
        write!(self.text, " (VALUES {})", vec![row.as_str(); padded].join(",")).expect("strings take any text");
        self
    }

    /// Joins `log` by looking its rows up for each row so far. Left to itself, a planner that has
    /// only seen a short log would go through the whole log instead.
    pub fn look_up(self, on_postgres: bool, condition: &'static str) -> Self {
        if on_postgres {
            self.then("CROSS JOIN LATERAL (SELECT * FROM log WHERE").then(condition).then("OFFSET 0) AS log")
        } else {
            self.then("CROSS JOIN log ON").then(condition)
        }
    }

    pub fn for_postgres(self) -> Query<'static, Postgres, <Postgres as Database>::Arguments> {
        let mut text = String::with_capacity(self.text.len() + 4 * self.values.len());
        for (number, part) in self.text.split('?').enumerate() {
            if number > 0 {
                text.push('$');
                text.push_str(itoa::Buffer::new().format(number));
            }
            text.push_str(part);
        }
        bound(text, self.values)
    }

    /// SQLite reads `$1` too, but takes quadratic time to bind a long list of those.
    pub fn for_sqlite(self) -> Query<'static, Sqlite, <Sqlite as Database>::Arguments> {
        bound(self.text, self.values)
    }
}

fn bound<D: Database>(text: String, values: Vec<Value>) -> Query<'static, D, D::Arguments>
where
    Option<i64>: Encode<'static, D> + Type<D>,
    Option<f64>: Encode<'static, D> + Type<D>,
    Option<bool>: Encode<'static, D> + Type<D>,
    Option<String>: Encode<'static, D> + Type<D>,
    Option<Vec<u8>>: Encode<'static, D> + Type<D>,
{
    values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Integer(value) => query.bind(value),
        Value::Real(value) => query.bind(value),
        Value::Flag(value) => query.bind(value),
        Value::Text(value) => query.bind(value),
        Value::Bytes(value) => query.bind(value),
    })
}

pub enum Row {
    Postgres(PgRow),
    Sqlite(SqliteRow),
}

impl Row {
    pub fn columns(&self) -> Columns<'_> {
        Columns { row: self, next: 0 }
    }
}

/// Reads a row's columns from left to right.
pub struct Columns<'r> {
    row: &'r Row,
    next: usize,
}

impl<'r> Columns<'r> {
    pub fn get<T: Decode<'r, Postgres> + Decode<'r, Sqlite>>(&mut self) -> Result<T> {
        let column = self.next;
        self.next += 1;
        Ok(match self.row {
            Row::Postgres(row) => row.try_get_unchecked(column),
            Row::Sqlite(row) => row.try_get_unchecked(column),
        }?)
    }

    pub fn count(&mut self) -> Result<u64> {
        Ok(self.get::<i64>()? as u64)
    }

    /// Null reads as JSON's `null`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(self.get::<Option<&str>>()?.unwrap_or("null"))?)
    }
}

/// Decodes each row.
pub fn each<T>(rows: &[Row], decode: impl Fn(&mut Columns) -> Result<T>) -> Result<Vec<T>> {
    rows.iter().map(|row| decode(&mut row.columns())).collect()
}

/// Decodes the first row, if there is one.
pub fn first<T>(rows: &[Row], decode: impl Fn(&mut Columns) -> Result<T>) -> Result<Option<T>> {
    rows.first().map(|row| decode(&mut row.columns())).transpose()
}

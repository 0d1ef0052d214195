//! Statements and rows that do not care which database they are for.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, AssertSqlSafe, Database, Decode, Encode, IntoArguments, Postgres, Row as _, Sqlite, Type};

use super::Result;
use crate::domain::Id;

/// The most rows in one list. More would bloat the statements that SQLite keeps.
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

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys")
}

/// A statement with `?` for each parameter. Its text is made of constants alone, so that no input
/// can become SQL.
pub struct Sql {
    text: String,
    parameters: Vec<Parameter>,
}

enum Parameter {
    One(Value),
    /// The values of a table, row by row, and its width.
    Rows(Vec<Value>, usize),
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.into(), parameters: Vec::new() }
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.parameters.push(Parameter::One(value.into()));
        self
    }

    /// Adds a table of `column1`, `column2` and so on, with at least one row and at most [`MOST_ROWS`].
    /// Rows of nulls may follow them.
    pub fn rows<const N: usize>(mut self, rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        self.parameters.push(Parameter::Rows(rows.into_iter().collect::<Vec<_>>().into_flattened(), N));
        self.then("?")
    }

    /// Joins `log` by an index lookup for each row so far. Left to itself, a planner that has only seen a short log
    /// would scan the whole log instead.
    pub fn look_up(self, on_postgres: bool, condition: &[&'static str]) -> Self {
        let [before, after] = match on_postgres {
            true => ["CROSS JOIN LATERAL (SELECT * FROM log WHERE", "OFFSET 0) AS log"],
            false => ["CROSS JOIN log ON", ""],
        };
        condition.iter().fold(self.then(before), |sql, part| sql.then(part)).then(after)
    }

    /// Several rows go as one array for each column. Postgres would set up each cell of a `VALUES`
    /// list as an expression of its own.
    pub fn for_postgres(self) -> sqlx::Result<Query<'static, Postgres, PgArguments>> {
        self.render(|parameter, text, arguments: &mut PgArguments| match parameter {
            Parameter::One(value) => {
                add::<Postgres>(arguments, &value)?;
                Ok(write!(text, "${}", arguments.len())?)
            }
            Parameter::Rows(values, width) => {
                for column in 0..width {
                    text.push_str(if column == 0 { "(SELECT " } else { "," });
                    if values.len() > width {
                        add_array(arguments, values[column..].iter().step_by(width))?;
                        write!(text, "unnest(${})", arguments.len())?;
                    } else {
                        add::<Postgres>(arguments, &values[column])?;
                        write!(text, "${}", arguments.len())?;
                    }
                    write!(text, " column{}", column + 1)?;
                }
                text.push(')');
                Ok(())
            }
        })
    }

    /// Rows of nulls pad a table to a power of two, so that few statements need preparing.
    pub fn for_sqlite(self) -> sqlx::Result<Query<'static, Sqlite, SqliteArguments>> {
        self.render(|parameter, text, arguments| match parameter {
            Parameter::One(value) => {
                text.push('?');
                add::<Sqlite>(arguments, &value)
            }
            Parameter::Rows(values, width) => {
                let (row, rows) =
                    (format!("({})", vec!["?"; width].join(",")), (values.len() / width).next_power_of_two());
                write!(text, "(VALUES {})", vec![row.as_str(); rows].join(","))?;
                let padded = values.iter().chain(std::iter::repeat(&Value::Integer(None))).take(rows * width);
                padded.into_iter().try_for_each(|value| add::<Sqlite>(arguments, value))
            }
        })
    }

    fn render<D: Database<Arguments: IntoArguments<D>>>(
        self,
        mut place: impl FnMut(Parameter, &mut String, &mut D::Arguments) -> Bound,
    ) -> sqlx::Result<Query<'static, D, D::Arguments>> {
        let (mut text, mut arguments) = (String::with_capacity(2 * self.text.len()), D::Arguments::default());
        let mut parameters = self.parameters.into_iter();
        for part in self.text.split('?') {
            text.push_str(part);
            if let Some(parameter) = parameters.next() {
                place(parameter, &mut text, &mut arguments).map_err(sqlx::Error::Encode)?;
            }
        }
        Ok(sqlx::query_with(AssertSqlSafe(text), arguments))
    }
}

type Bound = std::result::Result<(), BoxDynError>;

fn add<D: Database>(arguments: &mut D::Arguments, value: &Value) -> Bound
where
    Option<i64>: Encode<'static, D> + Type<D>,
    Option<f64>: Encode<'static, D> + Type<D>,
    Option<bool>: Encode<'static, D> + Type<D>,
    Option<String>: Encode<'static, D> + Type<D>,
    Option<Vec<u8>>: Encode<'static, D> + Type<D>,
{
    match value {
        Value::Integer(value) => arguments.add(value),
        Value::Real(value) => arguments.add(value),
        Value::Flag(value) => arguments.add(value),
        Value::Text(value) => arguments.add(value),
        Value::Bytes(value) => arguments.add(value),
    }
}

/// Adds values of one type as an array.
fn add_array<'a>(arguments: &mut PgArguments, cells: impl Iterator<Item = &'a Value> + Clone) -> Bound {
    macro_rules! by_type {
        ($($variant:ident),*) => {
            match cells.clone().next().ok_or("a column is empty")? {$(
                Value::$variant(_) => {
                    let inner = |cell: &'a Value| if let Value::$variant(value) = cell { value.as_ref() } else { None };
                    arguments.add(cells.map(inner).collect::<Vec<_>>())
                }
            )*}
        };
    }
    by_type!(Integer, Real, Flag, Text, Bytes)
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

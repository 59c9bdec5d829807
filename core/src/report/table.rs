//! Tables whose cells keep their raw values, so that one table serves text and data frames.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Unit;

/// Rows and columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Table {
    /// The heading.
    pub title: String,
    /// The columns, in order.
    pub columns: Vec<Column>,
    /// One raw value per column in each row.
    pub rows: Vec<Vec<Value>>,
    /// The most rows that a terminal shows, if there is a limit. Pages show them all.
    pub terminal_rows: Option<u32>,
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    /// The field's name, which data frames use.
    pub name: String,
    /// The heading that people see.
    pub label: String,
    /// How to show the values.
    pub unit: Unit,
}

impl Table {
    /// A table of `rows`, with a column for each (field name, label, unit).
    pub fn of<R: Serialize>(
        title: impl Into<String>,
        rows: impl IntoIterator<Item = R>,
        columns: &[(&str, &str, Unit)],
    ) -> Self {
        let cells = |row: R| {
            let mut fields = serde_json::json!(row);
            columns
                .iter()
                .map(|(name, ..)| fields.get_mut(name).map_or(Value::Null, Value::take))
                .collect()
        };
        Self {
            title: title.into(),
            rows: rows.into_iter().map(cells).collect(),
            columns: columns
                .iter()
                .map(|&(name, label, unit)| Column { name: name.into(), label: label.into(), unit })
                .collect(),
            terminal_rows: Some(40),
        }
    }

    /// Lets a terminal show every row.
    #[must_use]
    pub fn in_full(self) -> Self {
        Self { terminal_rows: None, ..self }
    }

    /// Leaves out the columns that hold nothing.
    #[must_use]
    pub fn without_empty_columns(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[index].is_null()) {
                self.columns.remove(index);
                self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        self
    }
}

//! A report as people read it: a summary, tables and charts, as data.
//!
//! The terminal, HTML, notebook and playground renderers are each written once over [`View`].

mod chart;
mod table;
mod unit;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use chart::{Arc, Axis, BarChart, BarSeries, LineChart, LineSeries, Marker, RingChart};
pub use table::{Column, Table};
pub use unit::{Unit, abridged, count, percent, plural, ratio};

/// A report that can be shown.
pub trait Describe {
    /// The report's summary, tables and charts.
    fn describe(&self) -> View;
}

/// Everything that a renderer shows, in order. All text is plain, and renderers escape it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct View {
    /// A few words that name the report.
    pub title: String,
    /// The answer, in a sentence or two.
    pub headline: String,
    /// The main figures.
    pub summary: Vec<Figure>,
    /// What the reader should act on.
    pub warnings: Vec<String>,
    /// Tables, charts and text. The first table is the report's data frame.
    pub blocks: Vec<Block>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    /// Whether a check found something, which makes the command exit with 1.
    pub failed: bool,
}

/// One line of a summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Figure {
    /// What was measured.
    pub label: String,
    /// Its value, formatted.
    pub value: String,
}

/// One part of a report's body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Block {
    /// Rows and columns.
    Table(Table),
    /// Values along a continuous axis.
    Lines(LineChart),
    /// Values by category.
    Bars(BarChart),
    /// Who owns each part of a hash space.
    Ring(RingChart),
    /// Numbered sentences.
    Steps(Steps),
    /// Paragraphs under a heading.
    Text(Passage),
    /// Text to copy, such as a configuration.
    Code(Listing),
}

/// Numbered sentences.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Steps {
    /// The heading.
    pub title: String,
    /// The sentences, without their numbers.
    pub steps: Vec<String>,
}

/// Paragraphs under a heading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Passage {
    /// The heading.
    pub title: String,
    /// The paragraphs.
    pub paragraphs: Vec<String>,
}

/// Text that keeps its layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The heading. A view that holds only an untitled listing prints as that text alone.
    pub title: String,
    /// The text.
    pub text: String,
}

impl View {
    /// A view with nothing yet under its headline.
    pub fn new(title: impl Into<String>, headline: impl Into<String>) -> Self {
        Self { title: title.into(), headline: headline.into(), ..Self::default() }
    }

    /// Adds a line to the summary.
    pub fn figure(&mut self, label: impl Into<String>, value: impl ToString) -> &mut Self {
        self.summary.push(Figure { label: label.into(), value: value.to_string() });
        self
    }

    /// Adds a block to the body.
    pub fn add(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }

    /// Adds a table to the body, unless it has no rows.
    pub fn table(&mut self, table: Table) -> &mut Self {
        if !table.rows.is_empty() {
            self.blocks.push(Block::Table(table));
        }
        self
    }

    /// Takes over a report's warnings and assumptions.
    pub fn notes(&mut self, warnings: &[String], assumptions: &[String]) -> &mut Self {
        self.warnings.extend_from_slice(warnings);
        self.assumptions.extend_from_slice(assumptions);
        self
    }
}

//! Charts as typed data. Renderers choose the ticks, colours and legends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Unit;

/// What an axis measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Axis {
    /// The quantity, without its unit.
    pub label: String,
    /// The unit of the raw values.
    pub unit: Unit,
    /// Whether the scale is logarithmic.
    pub log: bool,
}

impl Axis {
    /// A linear axis.
    pub fn new(label: impl Into<String>, unit: Unit) -> Self {
        Self { label: label.into(), unit, log: false }
    }
}

/// A labelled line across a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Marker {
    /// What it marks.
    pub label: String,
    /// Where it crosses its axis.
    pub at: f64,
}

/// Values along a continuous axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineChart {
    /// The heading.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The lines.
    pub series: Vec<LineSeries>,
    /// Vertical lines, such as the times of events.
    pub events: Vec<Marker>,
    /// Horizontal lines, such as a database's limit.
    pub limits: Vec<Marker>,
}

impl LineChart {
    /// A chart with no lines yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, series: vec![], events: vec![], limits: vec![] }
    }

    /// Adds a line through finite `points`.
    #[must_use]
    pub fn line(
        mut self,
        name: impl Into<String>,
        points: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        self.series.push(LineSeries { name: name.into(), points: points.into_iter().collect() });
        self
    }
}

/// One line of a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineSeries {
    /// Its name in the legend.
    pub name: String,
    /// Its (x, y) points, by rising x.
    pub points: Vec<[f64; 2]>,
}

/// Values by category.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BarChart {
    /// The heading.
    pub title: String,
    /// The name of each group of bars.
    pub categories: Vec<String>,
    /// What the bars measure.
    pub y: Axis,
    /// The bars of each colour.
    pub series: Vec<BarSeries>,
    /// Lines across the bars, such as a limit.
    pub limits: Vec<Marker>,
}

/// The bars of one colour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BarSeries {
    /// Their name in the legend.
    pub name: String,
    /// One value per category.
    pub values: Vec<f64>,
}

/// Who owns each part of a hash space: ring arcs, buckets or slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RingChart {
    /// The heading.
    pub title: String,
    /// The names that `Arc.owner` indexes.
    pub owners: Vec<String>,
    /// The arcs in order, which together go once around.
    pub arcs: Vec<Arc>,
}

/// A stretch of the hash space with one owner. It begins where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Arc {
    /// Where it ends, from 0 to 1.
    pub end: f64,
    /// The index of its server, or -1 for none.
    pub owner: i32,
}

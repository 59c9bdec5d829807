//! Reports as terminal text and as HTML.

mod chart;
mod html;
mod ring;
mod table;
mod terminal;

pub use html::{html_fragment, html_page};
pub use terminal::plain_text;
pub(crate) use terminal::{printable, styled_text, wrapped};

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and two more of Paul Tol's.
const COLOURS: [&str; 9] = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e0d030", "#7a68c9",
    "#999933",
];

fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// The least and greatest of `values`.
fn span(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

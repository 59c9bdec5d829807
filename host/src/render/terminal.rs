//! A report as text.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use memtwin_core::report::{Block, LineChart, View};

use super::span;
use super::table::table_text;

const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const PROSE_WIDTH: usize = 100;
/// Every row is padded to the longest label or cell, so those are cut at this many characters.
pub(super) const MOST_ALIGNED: usize = 400;

/// The report as text with no colour, and with each table row on one line.
pub fn plain_text(view: &View) -> String {
    anstream::adapter::strip_str(&styled_text(view, None)).to_string()
}

/// The report with ANSI styles, fitted to `width` columns if that is given.
pub(crate) fn styled_text(view: &View, width: Option<u16>) -> String {
    if let ([Block::Code(listing)], "") = (view.blocks.as_slice(), view.headline.as_str())
        && listing.title.is_empty()
    {
        return printable_lines(&listing.text, "");
    }
    let prose_width = width.map_or(PROSE_WIDTH, usize::from).min(PROSE_WIDTH);
    let wrap = |first: &str, text: &str| wrapped(first, text, prose_width);
    let heading = |title: &str| match title {
        "" => String::new(),
        _ => format!("{BOLD}{}{BOLD:#}\n", printable(title)),
    };

    let label_width = view
        .summary
        .iter()
        .map(|figure| figure.label.chars().count())
        .max()
        .unwrap_or(0)
        .min(MOST_ALIGNED);
    let figures = view.summary.iter().map(|figure| {
        wrap(&format!("  {:label_width$}  ", printable(&figure.label)), &figure.value)
    });
    let warnings = view
        .warnings
        .iter()
        .map(|warning| wrap(&format!("{WARNING}warning:{WARNING:#} "), warning));
    let mut parts = vec![
        format!("{BOLD}{}{BOLD:#}\n", wrap("", &view.headline).trim_end()),
        figures.collect(),
        warnings.collect(),
    ];
    parts.extend(view.blocks.iter().map(|block| match block {
        Block::Table(table) => heading(&table.title) + &table_text(table, width),
        Block::Lines(chart) if chart.series.iter().any(|series| series.points.len() > 3) => {
            heading(&chart.title) + &sparklines(chart, prose_width)
        }
        Block::Steps(list) => {
            let steps = list
                .steps
                .iter()
                .zip(1..)
                .map(|(step, number)| wrap(&format!("{number:3}. "), step));
            heading(&list.title) + &steps.collect::<String>()
        }
        Block::Text(passage) => {
            let paragraphs = passage.paragraphs.iter().map(|text| wrap("  ", text));
            heading(&passage.title) + &paragraphs.collect::<String>()
        }
        Block::Code(listing) => heading(&listing.title) + &printable_lines(&listing.text, "  "),
        // A table beside each of these holds the same figures.
        Block::Lines(_) | Block::Bars(_) | Block::Ring(_) => String::new(),
    }));
    if !view.assumptions.is_empty() {
        let assumptions: String = view.assumptions.iter().map(|text| wrap("  - ", text)).collect();
        parts.push(format!("{DIM}Assumed\n{}{DIM:#}\n", assumptions.trim_end()));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// A paragraph that starts with `first`, and whose other lines are indented as far.
pub(crate) fn wrapped(first: &str, text: &str, width: usize) -> String {
    let indent = " ".repeat(textwrap::core::display_width(first));
    let options = textwrap::Options::new(width).initial_indent(first).subsequent_indent(&indent);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options) + "\n"
}

/// `text` with its control characters spelled out, so that a key cannot drive the terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_control = |c: char| c.is_control() || reorders(c);
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_control(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

fn printable_lines(text: &str, indent: &str) -> String {
    text.lines()
        .map(|line| format!("{}{}\n", if line.is_empty() { "" } else { indent }, printable(line)))
        .collect()
}

fn sparklines(chart: &LineChart, width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let along = |point: &[f64; 2]| if chart.x.log { point[0].max(1e-9).ln() } else { point[0] };
    let all = || chart.series.iter().flat_map(|series| &series.points);
    let ((left, right), (low, high)) = (span(all().map(along)), span(all().map(|point| point[1])));
    let name_width = chart
        .series
        .iter()
        .map(|series| series.name.chars().count())
        .max()
        .unwrap_or(0)
        .min(MOST_ALIGNED);
    let columns = width.saturating_sub(name_width + 30).clamp(10, 48);
    let lines =
        chart.series.iter().filter(|series| !series.points.is_empty()).take(8).map(|series| {
            let values = || series.points.iter().map(|point| point[1]);
            let mean = values().sum::<f64>() / series.points.len() as f64;
            let (mut rest, mut last) = (series.points.as_slice(), None);
            let bars: String = (1..=columns)
                .map(|column| {
                    let end = left + (right - left) * column as f64 / columns as f64;
                    let (here, later) = rest.split_at(
                        rest.partition_point(|point| column == columns || along(point) < end),
                    );
                    // Of the values that share a column, the one furthest from the mean, so that no spike is lost.
                    let extreme = here
                        .iter()
                        .map(|point| point[1])
                        .max_by(|a, b| (a - mean).abs().total_cmp(&(b - mean).abs()));
                    let value = extreme.or(last).filter(|_| !rest.is_empty());
                    (rest, last) = (later, here.last().map(|point| point[1]).or(last));
                    value.map_or(' ', |value| {
                        BARS[((value - low) / (high - low) * 7.0).round() as usize]
                    })
                })
                .collect();
            let (least, most) = span(values());
            let (least, most) = (chart.y.unit.format(least), chart.y.unit.format(most));
            format!("  {:name_width$}  {bars}  {least} to {most}\n", printable(&series.name))
        });
    lines.collect()
}

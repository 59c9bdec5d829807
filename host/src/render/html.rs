//! A report as HTML that needs no script and no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use memtwin_core::report::{Block, Table, Unit, View, plural};

use super::{chart, printable, ring};

const STYLE: &str = include_str!("report.css");
/// Past this a page becomes slow to open, and the JSON report is the better form.
const MOST_ROWS: usize = 2000;

/// A whole page that holds each of `views`.
pub fn html_page(views: &[View]) -> String {
    let title = match views {
        [view] => view.title.as_str(),
        _ => "Report",
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · memtwin" }
                style { (PreEscaped(STYLE)) }
            }
            body.memtwin-page {
                main { @for view in views { (report(view)) } }
                footer { "Made by memtwin " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// One report, to embed in a notebook.
pub fn html_fragment(view: &View) -> String {
    html! { style { (PreEscaped(STYLE)) } (report(view)) }.into_string()
}

fn report(view: &View) -> Markup {
    html! {
        // The last two classes stop a notebook from reading `$...$` in a key as mathematics.
        article.memtwin.tex2jax_ignore.mathjax_ignore {
            h2 { (view.title) }
            p.headline.failed[view.failed] { (printable(&view.headline)) }
            @if !view.summary.is_empty() {
                dl { @for figure in &view.summary { div { dt { (figure.label) } dd { (printable(&figure.value)) } } } }
            }
            @for warning in &view.warnings { p.warning { (printable(warning)) } }
            // A page leads with its pictures.
            div.pictures { @for block in view.blocks.iter().filter(|block| is_picture(block)) { (figure(block)) } }
            @for block in view.blocks.iter().filter(|block| !is_picture(block)) { (figure(block)) }
            @if !view.assumptions.is_empty() {
                h3 { "Assumed" }
                ul.assumed { @for assumption in &view.assumptions { li { (printable(assumption)) } } }
            }
        }
    }
}

fn is_picture(block: &Block) -> bool {
    matches!(block, Block::Lines(_) | Block::Bars(_) | Block::Ring(_))
}

fn figure(block: &Block) -> Markup {
    let (title, body) = match block {
        Block::Table(table) => (&table.title, rows(table)),
        Block::Lines(lines) => (&lines.title, chart::lines(lines)),
        Block::Bars(bars) => (&bars.title, chart::bars(bars)),
        Block::Ring(ring) => (&ring.title, ring::draw(ring)),
        Block::Steps(list) => {
            (&list.title, html! { ol { @for step in &list.steps { li { (printable(step)) } } } })
        }
        Block::Text(passage) => {
            (&passage.title, html! { @for text in &passage.paragraphs { p { (printable(text)) } } })
        }
        Block::Code(listing) => (&listing.title, html! { pre tabindex="0" { (listing.text) } }),
    };
    html! { section { @if !title.is_empty() { h3 { (printable(title)) } } (body) } }
}

fn rows(table: &Table) -> Markup {
    html! {
        div.rows tabindex="0" {
            table {
                thead { tr { @for column in &table.columns { th.figure[column.unit != Unit::Text] { (printable(&column.label)) } } } }
                tbody {
                    @for row in table.rows.iter().take(MOST_ROWS) {
                        tr {
                            @for (column, cell) in table.columns.iter().zip(row) {
                                td.figure[column.unit != Unit::Text] { (printable(&column.unit.format_cell(cell))) }
                            }
                        }
                    }
                }
            }
        }
        @if table.rows.len() > MOST_ROWS {
            p.assumed { "The report's data holds " (plural((table.rows.len() - MOST_ROWS) as u64, "more row")) "." }
        }
    }
}

/// A key to the colours of a picture.
pub(super) fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Markup {
    html! {
        ul.legend {
            @for (name, colour) in entries { li { span style={ "background:" (colour) } {} (printable(name)) } }
        }
    }
}

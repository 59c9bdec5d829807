//! A table as text, fitted to the terminal.

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, ContentLineStyle, LineStyle, TableStyle,
    Width,
};
use memtwin_core::report::{Table, Unit, abridged, plural};
use serde_json::Value;
use textwrap::core::display_width;

use super::printable;
use super::terminal::{DIM, MOST_ALIGNED};

const GAP: u16 = 2;
/// A cell up to this wide, such as a figure or a server, stays on one line.
const KEPT_WHOLE: u16 = 28;

pub(super) fn table_text(table: &Table, width: Option<u16>) -> String {
    let shown = table.terminal_rows.map_or(usize::MAX, |rows| rows as usize).min(table.rows.len());
    let (rows, columns) = (&table.rows[..shown], 0..table.columns.len());
    let parts = match width {
        None => vec![columns.map(|column| (column, 0)).collect()],
        Some(width) => {
            side_by_side(columns.map(|column| least_width(table, rows, column, width)), width)
        }
    };
    let parts: Vec<String> = parts.iter().map(|part| draw(table, rows, part, width)).collect();
    let text = parts.join("\n");
    match (table.rows.len() - shown) as u64 {
        0 => text,
        more => format!("{text}  {DIM}and {} in --json{DIM:#}\n", plural(more, "more row")),
    }
}

fn cell(table: &Table, row: &[Value], column: usize) -> String {
    abridged(&printable(&table.columns[column].unit.format_cell(&row[column])), MOST_ALIGNED)
}

/// The room that a column needs if its label wraps between words. Any two columns fit in `width`.
fn least_width(table: &Table, rows: &[Vec<Value>], column: usize, width: u16) -> u16 {
    let cells = rows.iter().map(|row| display_width(&cell(table, row, column)));
    let widest = cells.chain(table.columns[column].label.split(' ').map(display_width)).max();
    (widest.unwrap_or(0).min(KEPT_WHOLE.into()) as u16 + GAP).min(width / 2)
}

/// Deals the columns, each with its least width, into parts that fit. Each repeats the first.
fn side_by_side(least: impl Iterator<Item = u16>, width: u16) -> Vec<Vec<(usize, u16)>> {
    let (mut parts, mut part) = (Vec::new(), Vec::<(usize, u16)>::new());
    for (column, needs) in least.enumerate() {
        if needs > width - part.iter().map(|(_, used)| used).sum::<u16>() {
            parts.push(part.clone());
            part.truncate(1);
        }
        part.push((column, needs));
    }
    parts.push(part);
    parts
}

fn draw(table: &Table, rows: &[Vec<Value>], part: &[(usize, u16)], width: Option<u16>) -> String {
    let mut text = comfy_table::Table::new();
    let blank = ContentLineStyle::none();
    text.load_style(
        TableStyle::new()
            .header_lines(blank)
            .content_lines(blank)
            .header_separator(LineStyle::none().fill('─')),
    );
    text.set_header(part.iter().map(|&(column, _)| printable(&table.columns[column].label)));
    text.add_rows(rows.iter().map(|row| part.iter().map(|&(column, _)| cell(table, row, column))));
    for (drawn, &(column, least)) in text.column_iter_mut().zip(part) {
        drawn.set_padding((GAP, 0));
        drawn.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
        if table.columns[column].unit != Unit::Text {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    if let Some(width) = width {
        text.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    text.trim_fmt().replacen("\n──", "\n  ", 1) + "\n"
}

#[cfg(test)]
mod tests {
    use memtwin_core::report::Block;
    use memtwin_core::{Host, operations};
    use serde_json::json;

    use super::*;

    #[test]
    fn tables_fit_and_keep_every_column() {
        let servers = "cache-a.example.com cache-b.example.com";
        let fleet = json!({ "servers": servers, "client": "dalli" });
        for (operation, request) in [
            ("clients", json!({})),
            ("spread", json!({ "fleet": fleet, "workload": { "keys": 100 }, "requests": 1000 })),
            ("decode", json!({ "writers": "php-memcached" })),
        ] {
            let outcome = operations::find(operation).unwrap().run(request, &Host::default());
            let Block::Table(table) = &outcome.unwrap().view.blocks[0] else { panic!("no table") };
            for width in 30..130 {
                let text = table_text(table, Some(width));
                assert!(
                    text.lines().all(|line| display_width(line) <= width.into()),
                    "{width}:\n{text}"
                );
                let mut words = table.columns.iter().flat_map(|column| column.label.split(' '));
                assert!(words.all(|word| text.contains(word)), "{width}:\n{text}");
            }
        }
    }
}

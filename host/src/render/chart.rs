//! Line and bar charts as SVG, drawn by kuva.

use std::sync::Arc;

use kuva::prelude::{
    BarPlot, Layout, LinePlot, Plot, ReferenceLine, SvgBackend, Theme, TickFormat, render_multiple,
};
use kuva::render::layout::AxisLabelOverlap;
use maud::{Markup, PreEscaped, html};
use memtwin_core::report::{Axis, BarChart, LineChart, Marker, Unit};

use super::html::legend;
use super::{COLOURS, colour, printable, span};

const LIMIT: &str = "#d55e00";
const EVENT: &str = "#888888";

/// An axis in the unit that gives round ticks, such as minutes or MiB.
struct Scale {
    step: f64,
    label: String,
    ticks: TickFormat,
}

impl Scale {
    fn new(axis: &Axis, largest: f64) -> Self {
        let units: &[(f64, &str)] = match axis.unit {
            Unit::Seconds => {
                &[(1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"), (86_400.0, "days")]
            }
            Unit::Bytes => {
                &[(1.0, "bytes"), (1024.0, "KiB"), (1_048_576.0, "MiB"), (1_073_741_824.0, "GiB")]
            }
            Unit::PerSecond => &[(1.0, "per second")],
            _ => &[],
        };
        let unit = units.iter().rfind(|(step, _)| largest >= 5.0 * step).or(units.first());
        let ticks: fn(f64) -> String = match axis.unit {
            Unit::Ratio => |share| format!("{}%", (share * 1e5).round() / 1e3 + 0.0),
            _ => |number| Unit::Number.format(number),
        };
        let label =
            unit.map_or_else(|| axis.label.clone(), |(_, name)| format!("{} ({name})", axis.label));
        Self {
            step: unit.map_or(1.0, |(step, _)| *step),
            label: literal(&label),
            ticks: TickFormat::Custom(Arc::new(ticks)),
        }
    }
}

pub(super) fn lines(chart: &LineChart) -> Markup {
    let drawable = |[x, y]: &&[f64; 2]| (!chart.x.log || *x > 0.0) && (!chart.y.log || *y > 0.0);
    let points = || chart.series.iter().flat_map(|series| &series.points).filter(drawable);
    let (left, right) = span(points().map(|point| point[0]));
    let (bottom, top) =
        span(points().map(|point| point[1]).chain(chart.limits.iter().map(|limit| limit.at)));
    if left >= right {
        return html! { p.assumed { "There are too few points to draw." } };
    }
    let (x, y) = (Scale::new(&chart.x, right), Scale::new(&chart.y, top));
    // The first line is the subject, so it is drawn last.
    let plots: Vec<Plot> = (chart.series.iter().enumerate().rev())
        .map(|(index, series)| {
            let points = series
                .points
                .iter()
                .filter(drawable)
                .map(|point| (point[0] / x.step, point[1] / y.step));
            Plot::Line(
                LinePlot::new().with_data(points).with_color(colour(index)).with_stroke_width(2.0),
            )
        })
        .collect();

    let mut layout =
        Layout::auto_from_plots(&plots).with_x_label(x.label).with_x_tick_format(x.ticks);
    layout = if chart.x.log {
        layout.with_log_x()
    } else {
        layout.with_x_axis_min(left.min(0.0) / x.step).with_x_axis_max(right / x.step)
    };
    layout = match chart.y.unit {
        _ if chart.y.log => layout.with_log_y(),
        // Hit ratios differ in their last few points, which an axis from zero would hide.
        Unit::Ratio if top <= 1.0 && bottom > 0.3 => layout
            .with_y_axis_min((bottom * 20.0 - 0.1).floor() / 20.0)
            .with_y_axis_max((top * 20.0).ceil() / 20.0),
        _ => from_zero(layout, &chart.y, bottom / y.step, top / y.step),
    };
    // Labels would collide on the chart, so it shows numbers and a caption explains them.
    let events = || chart.events.iter().filter(|event| event.at <= right).zip(1..);
    let mut last_numbered = f64::MIN;
    for (event, number) in events() {
        let mut line = ReferenceLine::vertical(event.at / x.step).with_color(EVENT);
        if event.at - last_numbered > (right - left) / 25.0 {
            (line, last_numbered) = (line.with_label(format!("{number}")), event.at);
        }
        layout = layout.with_reference_line(line);
    }
    let names = chart.series.iter().map(|series| series.name.as_str());
    html! {
        (draw(&chart.title, plots, layout, y, &chart.limits, names.collect()))
        ul.legend.assumed { @for (event, number) in events().take(12) { li { b { (number) } " " (printable(&event.label)) } } }
    }
}

pub(super) fn bars(chart: &BarChart) -> Markup {
    let values = chart.series.iter().flat_map(|series| series.values.iter().copied());
    let (bottom, top) = span(values.chain(chart.limits.iter().map(|limit| limit.at)));
    if chart.categories.is_empty() {
        return html! {};
    }
    let y = Scale::new(&chart.y, top);
    let plot =
        chart.categories.iter().enumerate().fold(BarPlot::new(), |plot, (position, category)| {
            let bars = chart.series.iter().enumerate();
            plot.with_group(
                literal(category),
                bars.map(|(index, series)| (series.values[position] / y.step, colour(index))),
            )
        });
    let plots = vec![Plot::Bar(plot)];
    let mut layout = Layout::auto_from_plots(&plots).with_x_label_overlap(AxisLabelOverlap::Thin);
    if chart.categories.iter().map(|category| category.len() + 2).sum::<usize>() > 64
        && chart.categories.len() <= 24
    {
        layout = layout.with_x_tick_rotate(-35.0);
    }
    let layout = from_zero(layout, &chart.y, bottom / y.step, top / y.step);
    let names = chart.series.iter().map(|series| series.name.as_str());
    draw(&chart.title, plots, layout, y, &chart.limits, names.collect())
}

fn from_zero(layout: Layout, axis: &Axis, bottom: f64, top: f64) -> Layout {
    let ceiling = if axis.unit == Unit::Ratio && top <= 1.0 { 1.0 } else { f64::MAX };
    layout.with_y_axis_min(bottom.min(0.0)).with_y_axis_max(if top > 0.0 {
        ceiling.min(top * 1.15)
    } else {
        1.0
    })
}

fn draw(
    title: &str,
    plots: Vec<Plot>,
    layout: Layout,
    y: Scale,
    limits: &[Marker],
    names: Vec<&str>,
) -> Markup {
    let ink = || String::from("currentColor");
    let theme = Theme {
        background: "none".into(),
        grid_color: "rgba(136,136,136,0.2)".into(),
        axis_color: EVENT.into(),
        tick_color: EVENT.into(),
        text_color: ink(),
        font_family: Some("system-ui, sans-serif".into()),
        ..Theme::light()
    };
    let mut layout = layout
        .with_theme(theme)
        .with_width(560.0)
        .with_height(320.0)
        .with_label_size(13)
        .with_ticks(6);
    // kuva leaves room for the ticks of `y_range`, whatever range it draws, and in its own font.
    layout.y_range = layout.y_axis_min.zip(layout.y_axis_max).unwrap_or(layout.y_range);
    layout =
        layout.with_y_label(y.label).with_y_label_offset(-4.0, 0.0).with_y_tick_format(y.ticks);
    for limit in limits {
        let line = ReferenceLine::horizontal(limit.at / y.step).with_color(LIMIT);
        layout = layout.with_reference_line(line.with_label(literal(&limit.label)));
    }
    let scene = render_multiple(plots, layout);
    let scalable =
        format!("<svg viewBox=\"0 0 {} {}\" aria-hidden=\"true\"", scene.width, scene.height);
    html! {
        div role="img" aria-label=(title) { (PreEscaped(SvgBackend::default().render_scene(&scene).replacen("<svg", &scalable, 1))) }
        @if (2..=COLOURS.len()).contains(&names.len()) { (legend(names.into_iter().zip(COLOURS))) }
    }
}

/// kuva reads `$...$` as mathematics.
fn literal(label: &str) -> String {
    printable(label).replace('$', "\\$")
}

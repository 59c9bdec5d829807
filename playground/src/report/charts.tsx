// Line and bar charts. Only lazily loaded views import this, since Plot is large.

import * as Plot from "@observablehq/plot";
import type { Axis, BarChart, LineChart } from "memtwin-wasm";
import { useLayoutEffect } from "preact/hooks";
import { Figure } from "./Figure";
import { format } from "./format";
import { colour, dashes } from "./palette";
import { useWidth } from "./use-width";

const TICK_WIDTH = 75;
const WIDEST_BAND = 90;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const HALO = { fill: "var(--ink)", stroke: "var(--card)", strokeWidth: 4, paintOrder: "stroke" };

/** Round sizes are powers of two, and round times are not decimal either. */
function roundTicks({ unit, log }: Axis, values: number[], count: number): number[] | number {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const multiples = (step: number, first: number, last: number) =>
    Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, at) => first + at * step);
  if (unit === "bytes" && log) {
    const [first, last] = [Math.ceil(Math.log2(least)), Math.log2(most)];
    return multiples(Math.ceil((last - first + 1) / count), first, last).map((power) => 2 ** power);
  }
  const step =
    unit === "bytes"
      ? 2 ** Math.ceil(Math.log2(most / count))
      : unit === "seconds" && TIME_STEPS.find((step) => most / step <= count);
  return step && !log ? multiples(step, 0, most) : count;
}

function scale(axis: Axis, values: number[], count: number) {
  const ticks = roundTicks(axis, values, count);
  const label = (value: number) => format(axis.unit, value).replace(/\.0+%/, "%");
  // Plot would blank some labels of a log scale, even those that were asked for by name.
  const labels = Array.isArray(ticks) ? { text: label } : { tickFormat: label };
  return { label: null, ticks, tickSize: 0, tickPadding: 8, ...labels };
}

function valueAxis(axis: Axis, values: number[]): Plot.Markish[] {
  const options = scale(axis, values, 5);
  return [Plot.gridY({ ticks: options.ticks }), Plot.axisY(options)];
}

function limitMarks({ limits, y }: LineChart | BarChart): Plot.Markish[] {
  const text = ({ label, at }: (typeof limits)[number]) => `${label} ${format(y.unit, at)}`;
  return [
    Plot.ruleY(limits, { y: "at", stroke: "var(--bad)", strokeWidth: 1.5 }),
    Plot.text(limits, { y: "at", text, frameAnchor: "right", dy: -9, ...HALO, fill: "var(--bad)" }),
  ];
}

function Drawn<Chart extends LineChart | BarChart>(props: {
  chart: Chart;
  options: (width: number) => Plot.PlotOptions;
}) {
  const [box, width] = useWidth();
  useLayoutEffect(() => {
    if (width === 0) return;
    const frame = { width, height: width < 500 ? 220 : 260, marginLeft: 60, marginRight: 26 };
    const plot = Plot.plot({ ...frame, marginTop: 30, marginBottom: 44, ...props.options(width) });
    plot.setAttribute("role", "img");
    plot.setAttribute("aria-label", props.chart.title);
    for (const part of plot.querySelectorAll("[aria-label]")) part.removeAttribute("aria-label");
    box.current?.replaceChildren(plot);
  }, [JSON.stringify(props.chart), width]);
  return <div class="plot" ref={box} />;
}

/** A line named `reference` is drawn in grey, behind the others. */
export function Lines({ chart, reference }: { chart: LineChart; reference?: string }) {
  const { x, y, events, limits } = chart;
  const lines = chart.series.map(({ name, points }, index) =>
    name === reference
      ? { label: name, points, colour: "var(--faint)", dashes: "none" }
      : { label: name, points, colour: colour(index), dashes: dashes(index) },
  );
  const all = lines.flatMap(({ label, points }) =>
    points.map(([x = 0, y = 0]) => ({ label, x, y })),
  );
  const tip = (point: (typeof all)[number]) =>
    `${point.label}\n${format(y.unit, point.y)} at ${format(x.unit, point.x)}`;
  const xs = [...all.map((point) => point.x), ...events.map((event) => event.at)];
  const ys = [...all.map((point) => point.y), ...limits.map((limit) => limit.at)];
  const options = (width: number): Plot.PlotOptions => ({
    x: { type: x.log ? "log" : "linear", zero: !x.log },
    y: {
      type: y.log ? "log" : "linear",
      nice: true,
      zero: !y.log && y.unit !== "ratio",
      domain: ys.some((value) => value > 0) ? undefined : [0, 1],
    },
    marks: [
      Plot.axisX({
        ...scale(x, xs, Math.floor(width / TICK_WIDTH)),
        label: x.label,
        labelAnchor: "center",
        labelArrow: "none",
      }),
      valueAxis(y, ys),
      Plot.ruleX(events, { x: "at", stroke: "var(--faint)", strokeDasharray: "3 3" }),
      // Labels take turns on two lines, so that neighbours do not collide.
      events.map((event, index) =>
        Plot.text([event], {
          x: "at",
          text: "label",
          frameAnchor: "top",
          dy: (index % 2) * 13 - 27,
          ...HALO,
        }),
      ),
      lines.toReversed().map(({ points, colour, dashes }) =>
        Plot.line(points, {
          stroke: colour,
          strokeWidth: 2.25,
          strokeDasharray: dashes,
          strokeLinecap: "butt",
        }),
      ),
      limitMarks(chart),
      Plot.tip(all, Plot.pointer({ x: "x", y: "y", title: tip, fill: "var(--card)" })),
    ],
  });
  return (
    <Figure title={chart.title} legend={lines.length > 1 ? lines : []}>
      <Drawn chart={chart} options={options} />
    </Figure>
  );
}

/** Each category's values, stacked. */
export function Bars({ chart, across }: { chart: BarChart; across: string }) {
  const { categories, series, y } = chart;
  const bars = series.flatMap(({ name, values }, index) =>
    values.map((value, at) => ({ name, value, category: categories[at], fill: colour(index) })),
  );
  const totals = categories.map((_, at) =>
    series.reduce((sum, one) => sum + (one.values[at] ?? 0), 0),
  );
  const title = (bar: (typeof bars)[number]) =>
    `${bar.category}\n${bar.name}: ${format(y.unit, bar.value)}`;
  const options = (width: number): Plot.PlotOptions => {
    const every = Math.ceil((categories.length * 64) / (width - 80));
    const ticks = categories.filter((_, at) => at % every === 0);
    const inset = Math.max(0, (width - 80 - categories.length * WIDEST_BAND) / 2);
    return {
      x: {
        type: "band",
        inset,
        domain: categories,
        ticks,
        tickSize: 0,
        label: across,
        padding: 0.25,
      },
      color: { type: "identity" },
      marks: [
        valueAxis(y, totals),
        Plot.barY(bars, {
          x: "category",
          y: "value",
          fill: "fill",
          title,
          tip: { fill: "var(--card)" },
        }),
        limitMarks(chart),
      ],
    };
  };
  const legend = series.map(({ name }, index) => ({ label: name, colour: colour(index) }));
  return (
    <Figure title={chart.title} legend={legend}>
      <Drawn chart={chart} options={options} />
    </Figure>
  );
}

import type { BarChart, ReplayReport, Requests } from "memtwin-wasm";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Run, useTask } from "../../engine/use-task";
import { Bars, Lines } from "../../report/charts";
import { format } from "../../report/format";
import { blocksOf, Details, Summary } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Check, Failures, Select, Text, typed } from "../../ui/fields";
import { Card, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import { TraceDrop } from "./TraceDrop";
import "./capacity.css";

export const initial = {
  workload: "",
  keys: "50000",
  alpha: "0.9",
  valueSize: "4KiB",
  ttl: "",
  requests: "250000",
  /** The name of the dropped file. A link cannot hold the file itself. */
  trace: "",
  format: "",
  skipBadRows: false,
  goal: "0.75",
  memory: "",
};

type State = typeof initial;

const WORKLOADS: [Requests.WorkloadPreset | "", string][] = [
  ["", "Zipf, as set below"],
  ["twitter-52", "Twitter 52: reads, long TTLs"],
  ["twitter-18", "Twitter 18: tiny, very skewed"],
  ["twitter-4", "Twitter 4: short TTLs"],
  ["twitter-14", "Twitter 14: many deletes"],
  ["twitter-12", "Twitter 12: many writes"],
  ["twitter-37", "Twitter 37: large values"],
  ["twitter-23", "Twitter 23: counters"],
];
const FORMATS: Requests.TraceFormat[] = [
  "csv",
  "keys",
  "twitter",
  "meta",
  "oracle-general",
  "cache2k",
  "watch",
];
/** The spread of value sizes around their median, enough to fill several slab classes. */
const SIZE_SIGMA = 0.4;

/** Outlives the view, so that a visit to another does not lose it. */
let dropped: File | undefined;

function trafficOf(state: State, file?: File) {
  if (state.trace) {
    const layout = typed<Requests.TraceFormat>(state.format);
    return file && { trace: file, format: layout, skip_bad_rows: state.skipBadRows || undefined };
  }
  const workload = state.workload || {
    keys: typed(state.keys),
    alpha: typed(state.alpha),
    value_size: { median: state.valueSize, sigma: SIZE_SIGMA },
    ttl: typed(state.ttl),
  };
  return { workload, requests: typed(state.requests) };
}

export function Page({ state, update }: ViewProps<State>) {
  const [held, hold] = useState(dropped);
  const file = held?.name === state.trace ? held : undefined;
  const traffic = trafficOf(state, file);
  const curve = useTask("curve", traffic);
  const size = useTask("size", traffic && { ...traffic, hit_ratio: typed(state.goal) });
  const needed = size.last?.value.report.memory_mib;
  const memory = typed<string>(state.memory) ?? (needed ? `${needed}MiB` : undefined);
  const awaitsSize = !state.memory.trim() && (size.busy || size.cancelled || size.failure);
  const replay = useTask("replay", traffic && !awaitsSize ? { ...traffic, memory } : undefined);
  const runs = [curve, size, replay];

  const bind = (name: Exclude<keyof State, "skipBadRows">) => ({
    value: state[name],
    onChange: (text: string) => update({ [name]: text }),
  });
  const drop = (file: File) => {
    dropped = file;
    hold(file);
    update({ trace: file.name });
  };
  // An error within a file names the file, and no field.
  const failures = runs.map(
    ({ failure }) => failure && { ...failure, field: failure.field ?? "trace" },
  );
  const settings = (
    <Failures.Provider value={failures}>
      <TraceDrop file={file} onChange={drop} />
      {state.trace ? (
        <>
          <Select
            label="Format"
            path="format"
            choices={[["", "Work it out"], ...FORMATS]}
            {...bind("format")}
          />
          <Check
            label="Skip rows that cannot be read"
            value={state.skipBadRows}
            onChange={(skipBadRows) => update({ skipBadRows })}
          />
          <button type="button" onClick={() => update({ trace: "" })}>
            Use a workload instead
          </button>
        </>
      ) : (
        <>
          <Select label="Workload" choices={WORKLOADS} {...bind("workload")} />
          {!state.workload && (
            <div class="two">
              <Text label="Keys" path="workload.keys" {...bind("keys")} />
              <Text label="Skew" path="workload.alpha" {...bind("alpha")} />
              <Text label="Median value" path="workload.value_size" {...bind("valueSize")} />
              <Text label="TTL" path="workload.ttl" placeholder="none" {...bind("ttl")} />
            </div>
          )}
          <Text label="Requests" path="requests" {...bind("requests")} />
        </>
      )}
      <Text label="Hit ratio wanted" path="hit_ratio" hint="From 0 to 1" {...bind("goal")} />
      <Text
        label="Memory for the slab classes"
        path="memory"
        placeholder="the size needed"
        {...bind("memory")}
      />
    </Failures.Provider>
  );

  return (
    <Workbench
      runs={runs}
      summary={state.trace || state.workload || "Zipf workload"}
      settings={settings}
    >
      {traffic ? (
        <>
          <Result title="Hit ratio against memory" operation="curve" run={curve}>
            {curve.last &&
              blocksOf(curve.last.value.view, "lines").map((chart) => (
                <Lines
                  key={chart.title}
                  chart={{
                    ...chart,
                    events: needed
                      ? [{ label: `needed: ${needed} MiB`, at: needed * 2 ** 20 }]
                      : [],
                  }}
                />
              ))}
          </Result>
          <Result title="The size needed" operation="size" run={size} />
          <Result title="Slab classes" operation="replay" run={replay}>
            {replay.last && (
              <Bars chart={slabChart(replay.last.value.report)} across="Chunk size" />
            )}
          </Result>
        </>
      ) : (
        <p class="note">
          This link was made with the trace {state.trace}, which links do not carry. Drop that file
          under Settings to see the same results.
        </p>
      )}
    </Workbench>
  );
}

interface ResultProps<Name extends "curve" | "size" | "replay"> {
  title: string;
  operation: Name;
  run: Run<Name>;
  children?: ComponentChildren;
}

function Result<Name extends "curve" | "size" | "replay">({
  title,
  operation,
  run,
  children,
}: ResultProps<Name>) {
  const view = run.last?.value.view;
  return (
    <Card title={title} actions={<CopyRequest operation={operation} request={run.last?.input} />}>
      {view && (
        <>
          <Summary view={view} />
          {children}
          <Details view={view} />
        </>
      )}
    </Card>
  );
}

function slabChart({ classes }: ReplayReport): BarChart {
  return {
    title: "Memory by slab class",
    categories: classes.map((one) => `${format("count", one.chunk_size)} B`),
    y: { label: "Memory", unit: "bytes", log: false },
    series: [
      { name: "Items", values: classes.map((one) => one.bytes) },
      { name: "Lost to rounding", values: classes.map((one) => one.wasted_bytes) },
      { name: "Free", values: classes.map((one) => one.free_bytes) },
    ],
    limits: [],
  };
}

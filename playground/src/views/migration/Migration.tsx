import type { LineChart, MigrationInterval, Requests, Unit } from "memtwin-wasm";
import { useState } from "preact/hooks";
import { type Run, useTask } from "../../engine/use-task";
import { FleetFields, useProfiles } from "../../fleet/fields";
import { clientWords } from "../../fleet/state";
import { Lines } from "../../report/charts";
import { DataTable, tableOf } from "../../report/DataTable";
import { Details, Summary } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Check, Segments, Slider, Text } from "../../ui/fields";
import { Card, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import {
  EXAMPLES,
  requestsOf,
  type Scenario,
  STRATEGIES,
  strategiesFor,
  strategyOf,
} from "./scenario";
import { STEP_SECONDS, Timeline } from "./Timeline";
import "./migration.css";

export const initial: Scenario = EXAMPLES.Grow;

const LENGTHS = [2, 4, 8, 12, 20, 40, 60];
const NO_CHANGE = "With no change";

export function Page({ state, update }: ViewProps<Scenario>) {
  const profiles = useProfiles();
  const run = useTask("migrations", requestsOf(state));
  const bind = (
    name: "limit" | "memory" | "keys" | "alpha" | "rate" | "writes" | "ttl" | "warmup",
  ) => ({
    value: state[name],
    onChange: (text: string) => update({ [name]: text }),
  });
  const setLength = (minutes: number) =>
    update({
      minutes,
      events: state.events.map((event) => ({
        ...event,
        at: Math.min(event.at, minutes * 60 - STEP_SECONDS),
      })),
    });
  const choose = (strategy: Requests.Strategy, on: boolean) =>
    update({
      strategies: on
        ? [...state.strategies, strategy]
        : state.strategies.filter((one) => one !== strategy),
    });
  const example = Object.entries(EXAMPLES).find(
    ([, one]) => JSON.stringify(one.events) === JSON.stringify(state.events),
  );

  const settings = (
    <>
      <div class="two">
        <Text label="Database limit" path="database_limit" {...bind("limit")} />
        <Text label="Request rate" path="workload.rate" {...bind("rate")} />
        <Text label="Keys" path="workload.keys" {...bind("keys")} />
        <Text label="Skew" path="workload.alpha" {...bind("alpha")} />
        <Text label="Share of writes" path="workload.writes" {...bind("writes")} />
        <Text label="TTL" path="workload.ttl" placeholder="none" {...bind("ttl")} />
        <Text label="Warm-up" path="warmup" placeholder="until steady" {...bind("warmup")} />
        <Text label="Server memory" path="memory" {...bind("memory")} />
      </div>
      <Slider
        label="Minutes to run"
        path="duration"
        stops={LENGTHS}
        value={state.minutes}
        onChange={setLength}
      />
      <FleetFields
        prefix="fleet."
        profiles={profiles}
        value={state.fleet}
        onChange={(fleet) => update({ fleet })}
      />
    </>
  );
  return (
    <Workbench runs={[run]} summary={clientWords(state.fleet)} settings={settings}>
      <Card
        title="What happens"
        actions={
          <Segments
            label="Examples"
            choices={Object.keys(EXAMPLES)}
            value={example?.[0] ?? ""}
            onChange={(name) => update(EXAMPLES[name as keyof typeof EXAMPLES])}
          />
        }
      >
        <Timeline scenario={state} profiles={profiles} onChange={(events) => update({ events })} />
        <fieldset class="row wide" aria-label="Strategies to overlay">
          <span class="soft">Overlay</span>
          {strategiesFor(state.events).map((strategy) => (
            <Check
              key={strategy}
              label={STRATEGIES[strategy]}
              value={state.strategies.includes(strategy)}
              onChange={(on) => choose(strategy, on)}
            />
          ))}
        </fieldset>
      </Card>
      <Card title="Strategies side by side">{run.last && <Overlay {...run.last} />}</Card>
      {run.last && <OneStrategy {...run.last} />}
    </Workbench>
  );
}

type Outcome = NonNullable<Run<"migrations">["last"]>;
type Measure = (row: MigrationInterval) => number | null;

function Overlay({ input, value }: Outcome) {
  const runs = value.map(({ report }, at) => ({
    report,
    name: STRATEGIES[strategyOf(input[at] as Requests.MigrateRequest)],
  }));
  const [first] = runs;
  if (!first) return null;
  const chart = (title: string, unit: Unit, measure: Measure, baseline?: Measure): LineChart => {
    const line = (name: string, rows: MigrationInterval[], of: Measure) => ({
      name,
      points: rows.flatMap((row) =>
        of(row) === null ? [] : [[row.start + row.seconds / 2, of(row) as number]],
      ),
    });
    const series = runs.map(({ name, report }) => line(name, report.timeline, measure));
    if (baseline) series.push(line(NO_CHANGE, first.report.timeline, baseline));
    const x = { label: "Time", unit: "seconds", log: false } as const;
    return {
      title,
      x,
      y: { label: title, unit, log: false },
      series,
      events: first.report.events,
      limits: [],
    } as LineChart;
  };
  const limit = first.report.database_limit;
  const load = chart(
    "Database reads",
    "per_second",
    (row) => row.database_reads,
    (row) => row.baseline_misses / row.seconds,
  );
  const hits = chart(
    "Hit ratio",
    "ratio",
    (row) => row.hit_ratio,
    (row) => (row.gets ? 1 - row.baseline_misses / row.gets : null),
  );
  const stale = chart("Stale reads", "per_second", (row) => row.stale_reads / row.seconds);
  const table = tableOf(
    "Totals",
    [
      ["Strategy", "text"],
      ["Peak reads", "per_second"],
      ["Over the limit", "seconds"],
      ["Extra misses", "count"],
      ["Stale reads", "count"],
    ],
    runs.map(({ name, report }) => [
      name,
      report.peak_database_reads,
      report.seconds_over_limit,
      report.extra_misses,
      report.stale_reads,
    ]),
  );
  return (
    <>
      <Lines
        chart={{ ...load, limits: limit ? [{ label: "limit", at: limit }] : [] }}
        reference={NO_CHANGE}
      />
      <div class="beside">
        <Lines chart={hits} reference={NO_CHANGE} />
        <Lines chart={stale} />
      </div>
      <DataTable table={table} />
    </>
  );
}

function OneStrategy({ input, value }: Outcome) {
  const [picked, pick] = useState("");
  const names = input.map((request) => STRATEGIES[strategyOf(request)]);
  const index = Math.max(names.indexOf(picked), 0);
  const view = value[index]?.view;
  return (
    <Card
      title="One strategy in full"
      actions={<CopyRequest operation="migrate" request={input[index]} />}
    >
      <Segments label="Strategy" choices={names} value={names[index] ?? ""} onChange={pick} />
      {view && <Summary view={view} />}
      {view && <Details view={view} />}
    </Card>
  );
}

import { useState } from "preact/hooks";
import type { ValueOf } from "../../engine/tasks";
import { useTask } from "../../engine/use-task";
import { DataTable, TableHeading, tableOf } from "../../report/DataTable";
import { format, plural } from "../../report/format";
import { Figures } from "../../report/Report";
import { CopyAs } from "../../ui/CopyAs";
import { Select, Slider, Text } from "../../ui/fields";
import { Card, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import { type Entry, type Script, spellScript } from "./script";
import { Terminal } from "./Terminal";
import "./console.css";

const asEntries = (lines: string[]) => lines.map((line) => ({ line }));

export const initial: Script = {
  memory: "8MiB",
  entries: [
    { count: 2000, bytes: 700, ttl: 300 },
    ...asEntries([
      "set greeting 0 60 5",
      "hello",
      "set visits 0 0 1",
      "7",
      "incr visits 1",
      "get greeting",
    ]),
  ],
};

const JUMPS = [1, 10, 60, 3600];
const SUGGESTIONS = [
  "get greeting",
  "mg greeting v t",
  "touch greeting 600",
  "stats items",
  "flush_all",
];
const SIZES = [10, 50, 100, 300, 700, 1500, 4000, 10_000, 50_000];
const COUNTS = [10, 100, 500, 1000, 2000, 5000, 10_000];
const TTLS = [0, 10, 60, 300, 3600].map(
  (ttl) => [`${ttl}`, ttl ? format("seconds", ttl) : "none"] as const,
);

export function Page({ state, update }: ViewProps<Script>) {
  const run = useTask("play", state, { live: true });
  const [fill, setFill] = useState({ count: 2000, bytes: 1500, ttl: 60 });
  const add = (...more: Entry[]) => update({ entries: [...state.entries, ...more] });
  const { input: played, value: session } = run.last ?? {};

  const settings = (
    <>
      <Text
        label="Memory"
        path="memory"
        hint="As memcached's -m"
        value={state.memory}
        onChange={(memory) => update({ memory })}
      />
      <h2>Fill it with items</h2>
      <Slider
        label="How many"
        stops={COUNTS}
        value={fill.count}
        onChange={(count) => setFill({ ...fill, count })}
      />
      <Slider
        label="Bytes in each"
        stops={SIZES}
        value={fill.bytes}
        onChange={(bytes) => setFill({ ...fill, bytes })}
      />
      <Select
        label="TTL"
        choices={TTLS}
        value={`${fill.ttl}`}
        onChange={(ttl) => setFill({ ...fill, ttl: Number(ttl) })}
      />
      <div class="row">
        <button type="button" class="primary" onClick={() => add(fill)}>
          Fill
        </button>
        <button type="button" onClick={() => update({ entries: [] })}>
          Start again, empty
        </button>
      </div>
    </>
  );
  return (
    <Workbench runs={[run]} summary={`${state.memory} of memory`} settings={settings}>
      <Card title="Commands" actions={played && <CopyAs spellings={() => spellScript(played)} />}>
        <Terminal
          entries={played?.entries ?? []}
          replies={session?.replies ?? []}
          onLines={(lines) => add(...asEntries(lines))}
        />
        <div class="row">
          <span class="soft lead">Move the clock</span>
          {JUMPS.map((seconds) => (
            <button key={seconds} type="button" onClick={() => add({ seconds })}>
              +{format("seconds", seconds)}
            </button>
          ))}
        </div>
        <div class="row">
          <span class="soft lead">Try</span>
          {SUGGESTIONS.map((line) => (
            <button key={line} type="button" class="mono" onClick={() => add({ line })}>
              {line}
            </button>
          ))}
        </div>
      </Card>
      <Card title="Inside the server">{session && <Inside {...session} />}</Card>
    </Workbench>
  );
}

function Inside({ items, classes, live, expired, elapsed, evictions, limit }: ValueOf<"play">) {
  const pages = classes.reduce((sum, one) => sum + one.pages, 0);
  const figures = Object.entries({
    Clock: `+${format("seconds", elapsed)}`,
    "Live items": format("count", live),
    "Just expired": format("count", expired),
    Evictions: format("count", evictions),
    "Pages taken": `${pages} of ${Math.floor(limit / 2 ** 20)}`,
  }).map(([label, value]) => ({ label, value }));
  const itemTable = tableOf(
    items.length < live + expired ? `The first ${items.length} items` : "Items",
    [
      ["Key", "text"],
      ["Size", "bytes"],
      ["Class", "count"],
      ["Expires in", "seconds"],
    ],
    items.map(({ key, bytes, slab, left }) => [
      key,
      bytes,
      slab,
      left === 0 ? "expired" : (left ?? "never"),
    ]),
  );
  const classTable = tableOf(
    "Slab classes",
    [
      ["Class", "text"],
      ["Chunk", "bytes"],
      ["Pages", "count"],
      ["Used chunks", "count"],
      ["Chunks", "count"],
    ],
    classes.map(({ id, chunk, pages, used, chunks }) => [id, chunk, pages, used, chunks]),
  );
  return (
    <>
      <Figures figures={figures} />
      <div class="beside">
        <DataTable table={itemTable} />
        <div>
          <TableHeading table={classTable} />
          <ul class="slabs">
            {classes.map(({ id, chunk, pages, used, chunks }) => (
              <li key={id}>
                <div class="row apart">
                  <span>
                    Class {id}: chunks of {format("count", chunk)} B
                  </span>
                  <span class="soft">
                    {format("count", used)} of {format("count", chunks)} in {plural(pages, "page")}
                  </span>
                </div>
                <span class="track pages" style={{ "--pages": Math.min(pages, 64) }}>
                  <i style={{ width: used ? `max(3px, ${(used / chunks) * 100}%)` : 0 }} />
                </span>
              </li>
            ))}
          </ul>
        </div>
      </div>
    </>
  );
}

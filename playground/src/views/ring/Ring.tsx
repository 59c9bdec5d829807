import type { ReshardReport } from "memtwin-wasm";
import { useMemo } from "preact/hooks";
import { useTask } from "../../engine/use-task";
import { FleetFields, useProfiles } from "../../fleet/fields";
import {
  type ClientState,
  clientWords,
  describe,
  entriesOf,
  exampleServers,
  type FleetState,
  freshHosts,
} from "../../fleet/state";
import { format } from "../../report/format";
import { Details, Headline, Warnings } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Segments, Slider, Text } from "../../ui/fields";
import { Card, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import { KeyPath } from "./KeyPath";
import { Explanation, Picture } from "./Picture";
import { Servers } from "./Servers";
import { paletteOf } from "./shapes";
import type { Edit } from "./sketch";
import "./ring.css";

interface State {
  fleet: FleetState;
  added: number;
  edits: Record<string, Edit>;
  key: string;
}

export const initial: State = {
  fleet: {
    client: "php-memcached",
    options: { distribution: "ketama-weighted" },
    ...exampleServers(4),
  },
  added: 1,
  edits: {},
  key: "user:49",
};

/** A client for each way of dividing keys. */
const SCHEMES: Record<string, ClientState> = {
  Ring: { client: "php-memcached", options: { distribution: "ketama-weighted" } },
  Modulo: { client: "php-memcached", options: {} },
  Buckets: { client: "php-memcache", options: {} },
  Slots: { client: "redis-cluster", options: {} },
  Rendezvous: { client: "pymemcache", options: {} },
};

const steps = (first: number, last: number, by: number) =>
  Array.from({ length: (last - first) / by + 1 }, (_, at) => first + at * by);
const SIZES = [...steps(1, 20, 1), ...steps(25, 100, 5), ...steps(200, 1000, 100)];
const POINTS = [1, 2, 3, 5, 10, 20, 40, 80, 160, 320];
const ADDITIONS = steps(0, 20, 1);

export function Page({ state, update }: ViewProps<State>) {
  const { fleet, added, edits, key } = state;
  const profiles = useProfiles();
  const sketched = useTask(
    "sketch",
    { fleet: describe(fleet, fleet), added, edits, key },
    { live: true },
  );
  const sketch = sketched.last?.value;
  const counted = useTask("reshard", sketch?.request, { live: true });
  const { report, view } = counted.last?.value ?? {};
  const palette = useMemo(() => sketch && paletteOf(sketch), [sketch]);
  const moved = report?.moved_share;
  // These are the costly parts to draw, and a slider's own movement does not change them.
  const picture = useMemo(
    () => sketch && palette && <Picture {...{ sketch, palette, moved }} />,
    [sketch, moved],
  );

  const entries = entriesOf(fleet);
  const resize = (count: number) => {
    const servers = [...entries.slice(0, count), ...freshHosts(entries, count - entries.length)];
    update({ fleet: { ...fleet, servers: servers.join("\n") } });
  };
  const onEdit = (address: string, edit: Edit) =>
    update({ edits: { ...edits, [address]: JSON.parse(JSON.stringify(edit)) } });
  const scheme = Object.entries(SCHEMES).find(
    ([, one]) => clientWords(one) === clientWords(fleet),
  )?.[0];

  return (
    <Workbench
      runs={[sketched, counted]}
      summary={clientWords(fleet)}
      settings={
        <FleetFields
          prefix=""
          profiles={profiles}
          value={fleet}
          onChange={(fleet) => update({ fleet })}
        />
      }
    >
      <section class="card stage" aria-label="The change">
        {picture ?? <div class="waiting square" />}
        <div class="stack">
          <Segments
            label="Way of dividing keys"
            choices={Object.keys(SCHEMES)}
            value={scheme ?? ""}
            onChange={(name) => update({ fleet: { ...fleet, ...SCHEMES[name] } })}
          />
          <Slider label="Servers" stops={SIZES} value={entries.length} onChange={resize} />
          <Slider
            label="Servers to add"
            stops={ADDITIONS}
            value={added}
            onChange={(added) => update({ added })}
          />
          {view && <Headline view={view} />}
          {report && <AgainstLeast report={report} />}
          {sketch && <Explanation sketch={sketch} />}
          {sketch?.ring && (
            <Points
              fleet={fleet}
              onChange={(client) => update({ fleet: { ...fleet, ...client } })}
            />
          )}
          <Warnings warnings={view?.warnings ?? []} />
        </div>
      </section>
      <Card
        title="Load per server"
        actions={<CopyRequest operation="reshard" request={counted.last?.input} />}
      >
        {sketch && palette && <Servers {...{ sketch, palette, report, edits, onEdit }} />}
        {view && <Details view={view} />}
      </Card>
      <Card
        title="Follow a key"
        actions={
          <CopyRequest
            operation="locate"
            request={
              sketch && { fleet: sketch.request.after, keys: [sketch.key[1].key], explain: true }
            }
          />
        }
      >
        <Text label="Key" path="keys" value={key} onChange={(key) => update({ key })} />
        {sketch && palette && <KeyPath {...{ sketch, palette }} />}
      </Card>
    </Workbench>
  );
}

/** Real clients fix their points. A ring with few shows how it works, and why they use many. */
function Points({ fleet, onChange }: { fleet: ClientState; onChange: (to: ClientState) => void }) {
  const { client, options } = fleet;
  if (client !== "custom") {
    const simple = { client: "custom", options: { distribution: "ring", hash: "md5", points: 3 } };
    return (
      <button type="button" onClick={() => onChange(simple)}>
        Try a simple ring, with 3 points a server
      </button>
    );
  }
  return (
    <Slider
      label="Points for each server"
      hint="More points even out the load."
      stops={POINTS}
      value={Number(options.points ?? 160)}
      onChange={(points) => onChange({ client, options: { ...options, points } })}
    />
  );
}

function AgainstLeast({ report }: { report: ReshardReport }) {
  const bar = (label: string, share: number, background: string) => (
    <>
      <span class="soft">{label}</span>
      <span class="track">
        <i style={{ width: `${share * 100}%`, background }} />
      </span>
      <span>{format("ratio", share)}</span>
    </>
  );
  return (
    <div class="against">
      {bar("Moved", report.moved_share, "var(--ink)")}
      {bar("Least possible", report.minimum_moved / report.keys, "var(--faint)")}
    </div>
  );
}

// A migration as the forms hold it, and the requests that it stands for.

import type { Requests } from "memtwin-wasm";
import { type ClientState, describe, exampleServers, type FleetState } from "../../fleet/state";
import { typed } from "../../ui/fields";

export interface PlacedEvent {
  /** In seconds. */
  at: number;
  kind: Requests.EventKind;
  /** Typed text, by the name of its field. */
  fields: Record<string, string | undefined>;
  flush?: boolean;
  target?: ClientState;
}

export interface Scenario {
  fleet: FleetState;
  events: PlacedEvent[];
  strategies: Requests.Strategy[];
  minutes: number;
  limit: string;
  memory: string;
  keys: string;
  alpha: string;
  rate: string;
  writes: string;
  ttl: string;
  warmup: string;
}

interface Kind {
  label: string;
  fields: string[];
  /** Whether it changes the list or the client, which can be done by several strategies. */
  deploys?: true;
}

export const KINDS: Partial<Record<Requests.EventKind, Kind>> = {
  add: { label: "Add", fields: ["servers", "rollout"], deploys: true },
  remove: { label: "Remove", fields: ["servers", "rollout"], deploys: true },
  reweight: { label: "Reweight", fields: ["servers", "weight", "rollout"], deploys: true },
  replace: { label: "Replace", fields: ["servers", "by", "rollout"], deploys: true },
  "switch-client": { label: "Switch client", fields: ["rollout"], deploys: true },
  fail: { label: "Fail", fields: ["servers", "detection"] },
  recover: { label: "Recover", fields: ["servers", "detection"] },
  restart: { label: "Restart", fields: ["servers"] },
  burst: { label: "Traffic burst", fields: ["factor", "duration"] },
};

export const STRATEGIES: Record<Requests.Strategy, string> = {
  "all-at-once": "All at once",
  "one-by-one": "One by one",
  "weight-steps": "Weight steps",
  "read-old": "Read the old server",
  "copy-hot": "Copy hot keys first",
  "spare-pool": "Spare pool",
};

export const RING: ClientState = {
  client: "php-memcached",
  options: { distribution: "ketama-weighted" },
};

const USUAL = {
  minutes: 4,
  limit: "230/s",
  memory: "64MiB",
  keys: "30000",
  alpha: "0.9",
  rate: "1500/s",
  writes: "0.02",
  ttl: "2min",
  warmup: "10min",
};

export const EXAMPLES = {
  Grow: {
    ...USUAL,
    fleet: { ...RING, ...exampleServers(4) },
    events: [{ at: 40, kind: "add", fields: { servers: "cache-5, cache-6", rollout: "10s" } }],
    strategies: ["all-at-once", "one-by-one", "read-old"],
  },
  "Lose a server": {
    ...USUAL,
    fleet: { client: "php-memcache", options: {}, ...exampleServers(4) },
    events: [
      { at: 40, kind: "fail", fields: { servers: "cache-2", detection: "10s" } },
      { at: 150, kind: "recover", fields: { servers: "cache-2" } },
    ],
    strategies: ["all-at-once", "spare-pool"],
  },
  "Modulo to ring": {
    ...USUAL,
    fleet: { client: "php-memcached", options: {}, ...exampleServers(4) },
    events: [{ at: 40, kind: "switch-client", fields: {}, target: RING }],
    strategies: ["all-at-once", "read-old", "copy-hot"],
  },
} satisfies Record<string, Scenario>;

function applies(strategy: Requests.Strategy, { kind }: PlacedEvent): boolean {
  if (strategy === "spare-pool") return kind === "fail";
  const isStepped = strategy === "one-by-one" || strategy === "weight-steps";
  return !!KINDS[kind]?.deploys && !(isStepped && kind === "switch-client");
}

/** The strategies that would make a difference to these events. */
export function strategiesFor(events: PlacedEvent[]): Requests.Strategy[] {
  return (Object.keys(STRATEGIES) as Requests.Strategy[]).filter(
    (strategy) => strategy === "all-at-once" || events.some((event) => applies(strategy, event)),
  );
}

export function strategyOf({ events = [] }: Requests.MigrateRequest): Requests.Strategy {
  return events.find(({ strategy }) => strategy)?.strategy ?? "all-at-once";
}

function eventOf(event: PlacedEvent, strategy: Requests.Strategy): Requests.FleetEvent {
  const { at, kind, fields, flush, target = RING } = event;
  const given = (KINDS[kind]?.fields ?? []).map((name) => [name, typed(fields[name] ?? "")]);
  return {
    at: `${at}s`,
    kind,
    ...Object.fromEntries(given),
    ...(kind === "recover" && { flush }),
    ...(kind === "switch-client" && target),
    ...(strategy !== "all-at-once" && applies(strategy, event) && { strategy }),
  };
}

/** One request for each strategy to overlay. */
export function requestsOf(scenario: Scenario): Requests.MigrateRequest[] {
  const { fleet, events, keys, alpha, rate, writes, ttl } = scenario;
  const chosen = strategiesFor(events).filter((strategy) => scenario.strategies.includes(strategy));
  return (chosen.length > 0 ? chosen : (["all-at-once"] as const)).map((strategy) => ({
    fleet: describe(fleet, fleet),
    workload: {
      keys: typed(keys),
      alpha: typed(alpha),
      rate: typed(rate),
      writes: typed(writes),
      ttl: typed(ttl),
    },
    memory: typed(scenario.memory),
    database_limit: typed(scenario.limit),
    warmup: typed(scenario.warmup),
    duration: `${scenario.minutes}min`,
    events: events.map((event) => eventOf(event, strategy)),
  }));
}

// A fleet as the forms hold it.

import type { FleetDescription, Requests, ServerDescription } from "memtwin-wasm";

export interface ClientState {
  client: string;
  options: Record<string, unknown>;
}

export interface ServersState {
  servers: string;
  /** The lines of `servers` that came from a configuration which names its servers. */
  named: Record<string, ServerDescription>;
}

export type FleetState = ClientState & ServersState;

export function entriesOf({ servers, named }: ServersState): string[] {
  const split = (line: string) => line.replace(/#.*/, "").match(/[^\s,;]+/g) ?? [];
  return servers.split("\n").flatMap((line) => (Object.hasOwn(named, line) ? [line] : split(line)));
}

export function describe(client: ClientState, list: ServersState): Requests.FleetDescription {
  const servers = entriesOf(list).map((entry) =>
    Object.hasOwn(list.named, entry) ? list.named[entry] : entry,
  );
  return { client: client.client, ...client.options, servers } as Requests.FleetDescription;
}

export function addressOf({ host, port }: ServerDescription): string {
  return port === 0 ? host : `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** `host:port[:weight]`. */
export function entryOf(server: ServerDescription): string {
  return addressOf(server) + (server.weight === 1 ? "" : `:${server.weight}`);
}

export function fromDescription(fleet: FleetDescription): FleetState {
  const { servers, client, notes: _, ...options } = fleet;
  const named: FleetState["named"] = {};
  const lines = servers.map((server) => {
    const remarks = [server.name, server.down && "(down)"].filter(Boolean).join(" ");
    if (!remarks) return entryOf(server);
    const line = `${entryOf(server)} # ${remarks}`;
    named[line] = server;
    return line;
  });
  return { client, options, servers: lines.join("\n"), named };
}

/** `count` host names that are not among `taken`. */
export function freshHosts(taken: string[], count: number): string[] {
  const used = new Set(taken.map((entry) => entry.toLowerCase().split(":")[0]));
  const hosts: string[] = [];
  for (let number = taken.length + 1; hosts.length < count; number++) {
    if (!used.has(`cache-${number}`)) hosts.push(`cache-${number}`);
  }
  return hosts;
}

export function exampleServers(count: number): ServersState {
  return { servers: freshHosts([], count).join("\n"), named: {} };
}

/** The options that were set, in a few words. */
export function optionWords({ options }: ClientState): string {
  const words = Object.entries(options).map(([name, value]) =>
    value === true ? name : ["distribution", "hash"].includes(name) ? value : `${name}=${value}`,
  );
  return words.join(", ");
}

export function clientWords(client: ClientState): string {
  return [client.client, optionWords(client)].filter(Boolean).join(", ");
}

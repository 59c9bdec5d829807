import { backend, type FleetHandle } from "./backend.js";
import { calling } from "./error.js";
import type * as reports from "./generated/reports.js";
import type { FleetDescription } from "./generated/requests.js";
import { encode } from "./inputs.js";
import { asList, isPacked, joined, type Key, type Keys, pack } from "./keys.js";

/** Small enough that a batch stays in the processor's cache. */
const BATCH = 2048;

/** One entry of a fleet's server list. */
export interface Server extends Readonly<reports.ServerDescription> {
  /** `host:port`, with brackets around an IPv6 host. */
  readonly address: string;
}

type FileOptions = Omit<FleetDescription, "servers" | "file" | "config">;

/** Servers, and the client that places keys on them. */
export class Fleet {
  readonly #handle: FleetHandle;
  #servers: readonly Server[] | undefined;

  constructor(description: FleetDescription) {
    this.#handle = calling(() => backend().fleet(encode(description, [])[0]));
  }

  /** Reads a server list or configuration. Name the client where the file does not. */
  static fromFile(path: string, options: FileOptions = {}): Fleet {
    return new Fleet({ ...options, file: path });
  }

  /** As `fromFile`, for pasted text. */
  static fromText(text: string, options: FileOptions = {}): Fleet {
    return new Fleet({ ...options, config: text });
  }

  /** The servers, in the order configured. */
  get servers(): readonly Server[] {
    this.#servers ??= Object.freeze(this.toJSON().servers.map(withAddress));
    return this.#servers;
  }

  /** The name of the client's profile. */
  get client(): string {
    return this.toJSON().client;
  }

  /** The server that gets a key, or null where the client would store it nowhere. */
  locate(key: Key): Server | null {
    const owner = typeof key === "string" ? this.#handle.locate(key) : this.locateMany([key])[0];
    return owner === undefined || owner < 0 ? null : (this.servers[owner] ?? null);
  }

  /** The index into `servers` of each key's server, or -1 for nowhere. */
  locateMany(keys: Keys): Int32Array {
    if (isPacked(keys)) {
      const owners = new Int32Array(Math.max(keys.offsets.length - 1, 0));
      const { buffer, byteOffset, length } = keys.offsets;
      // Arrow's own offsets are signed.
      const signed = (keys.offsets as unknown) instanceof Int32Array;
      const offsets = signed ? new Uint32Array(buffer, byteOffset, length) : keys.offsets;
      calling(() => this.#handle.locatePacked(keys.data, offsets, owners));
      return owners;
    }
    const list = asList(keys);
    const owners = new Int32Array(list.length);
    for (let first = 0; first < list.length; first += BATCH) {
      const batch = list.slice(first, first + BATCH);
      const theirs = owners.subarray(first, first + BATCH);
      const text = joined(batch);
      if (!text || !this.#handle.locateJoined(text, theirs)) {
        const { data, offsets } = pack(batch, first);
        this.#handle.locatePacked(data, offsets, theirs);
      }
    }
    return owners;
  }

  /** Who owns each part of the hash space, sampled down to `mostArcs` arcs. */
  layout(mostArcs = 2 ** 31): reports.Layout {
    return JSON.parse(this.#handle.layout(mostArcs));
  }

  /** The description from which `new Fleet(description)` makes an equal fleet. */
  toJSON(): reports.FleetDescription {
    return JSON.parse(this.#handle.description());
  }
}

function withAddress(server: reports.ServerDescription): Server {
  const { host, port } = server;
  const address = port === 0 ? host : `${host.includes(":") ? `[${host}]` : host}:${port}`;
  return Object.freeze(
    Object.defineProperties(server as Server, {
      address: { value: address },
      toString: { value: () => address },
    }),
  );
}

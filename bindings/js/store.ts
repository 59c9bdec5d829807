// A memcached in this process, and a parser for its protocols.

import { backend } from "./backend.js";
import { calling, inField } from "./error.js";
import type { ParsedMessage } from "./generated/reports.js";
import type { StoreSettings } from "./generated/requests.js";
import { encode } from "./inputs.js";
import type { Key } from "./keys.js";
import type { ParserHandle, StoreHandle } from "./store-handles.js";

/** Text stands for its UTF-8 bytes, and an integer for its decimal text. */
export type Value = Key;

/** How a store is started. The defaults are memcached's. */
export interface StoreOptions extends StoreSettings {
  /** Whether time passes by itself. WebAssembly has only the frozen clock. */
  clock?: "frozen" | "real";
  /** When the clock starts, as a date or in Unix seconds. By default, now. */
  time?: Date | number;
}

/** A TTL in seconds, alone or with client flags. 0 is none, and over 30 days is a Unix time. */
export type WriteOptions = number | { ttl?: number; flags?: number };

/** A hit, with all that is stored beside its value. */
export interface Item {
  value: Uint8Array;
  flags: number;
  cas: bigint;
}

/** One client's connection to a store. */
export interface Connection {
  /** Takes bytes from the client, in pieces of any size, and returns the server's. */
  feed(data: string | Uint8Array): Uint8Array;
  /** Whether the server has hung up. Later bytes are ignored. */
  readonly closed: boolean;
}

const [SET, ADD, REPLACE, APPEND, PREPEND] = [0, 1, 2, 3, 4];

// Under Node, small buffers come from a pool, which is several times quicker than making arrays.
const NodeBuffer = globalThis.Buffer as typeof Buffer | undefined;
const encoder = new TextEncoder();
const room = new Uint8Array(4096);

function bytes(field: string, given: Key): Uint8Array {
  if (typeof given === "string") return NodeBuffer?.from(given) ?? encoder.encode(given);
  if (given instanceof Uint8Array) return given;
  if (typeof given === "bigint" || Number.isSafeInteger(given)) return bytes(field, `${given}`);
  throw inField(field, `expected a string, bytes or an integer, got ${String(given)}`);
}

function seconds(field: string, given: number): number {
  if (Number.isSafeInteger(given)) return given;
  throw inField(field, `expected a whole number of seconds, got ${given}`);
}

function unsigned64(field: string, given: number | bigint): bigint {
  const isWhole = typeof given === "bigint" || Number.isSafeInteger(given);
  if (isWhole && given >= 0 && given < 2n ** 64n) return BigInt(given);
  throw inField(field, `expected a whole number from 0 to 2^64 - 1, got ${given}`);
}

function ttlOf(options: WriteOptions): number {
  return seconds("ttl", typeof options === "object" ? (options.ttl ?? 0) : options);
}

function flagsOf(options: WriteOptions): number {
  const flags = typeof options === "object" ? (options.flags ?? 0) : 0;
  if (flags >>> 0 === flags) return flags;
  throw inField("flags", `expected a whole number from 0 to 2^32 - 1, got ${flags}`);
}

/** A store's handle, for `serve`. */
export let handleOf: (store: Store) => StoreHandle;

/**
 * A memcached with real memory limits and evictions, whose clock moves only on `advance`.
 * Under Node with its addon, the values that it returns are `Buffer`s.
 */
export class Store {
  readonly #handle: StoreHandle;

  static {
    handleOf = (store) => store.#handle;
  }

  constructor({ clock = "frozen", time, ...settings }: StoreOptions = {}) {
    const timing = { clock, time: time instanceof Date ? time.getTime() / 1000 : time };
    const { Store } = backend().stores;
    this.#handle = calling(() => new Store(encode(settings, [])[0], encode(timing, [])[0]));
  }

  /** The value, or null on a miss. */
  get(key: Key): Uint8Array | null {
    return this.#read(key, undefined);
  }

  /** The value of each key that hits. */
  getMany<K extends Key>(keys: Iterable<K>): Map<K, Uint8Array> {
    if (typeof keys === "string") throw inField("keys", "expected a list of keys, not one");
    const hits = new Map<K, Uint8Array>();
    for (const key of keys) {
      const value = this.get(key);
      if (value) hits.set(key, value);
    }
    return hits;
  }

  /** The value with its client flags and the token that `cas` takes, or null on a miss. */
  gets(key: Key): Item | null {
    const value = this.get(key);
    return value && { value, flags: this.#handle.lastFlags(), cas: this.#handle.lastCas() };
  }

  /** The value, or null on a miss. A hit gets the new TTL. */
  gat(key: Key, ttl: number): Uint8Array | null {
    return this.#read(key, seconds("ttl", ttl));
  }

  /** Gives an item a new TTL, and says whether there was one. */
  touch(key: Key, ttl: number): boolean {
    return this.gat(key, ttl) !== null;
  }

  /** Stores a value. */
  set(key: Key, value: Value, options: WriteOptions = 0): boolean {
    return this.#write(SET, key, value, options);
  }

  /** Stores a value if the key is absent, and says whether it did. */
  add(key: Key, value: Value, options: WriteOptions = 0): boolean {
    return this.#write(ADD, key, value, options);
  }

  /** Stores a value if the key is present, and says whether it did. */
  replace(key: Key, value: Value, options: WriteOptions = 0): boolean {
    return this.#write(REPLACE, key, value, options);
  }

  /** Adds bytes after a present value, and says whether it did. */
  append(key: Key, value: Value): boolean {
    return this.#write(APPEND, key, value, 0);
  }

  /** Adds bytes before a present value, and says whether it did. */
  prepend(key: Key, value: Value): boolean {
    return this.#write(PREPEND, key, value, 0);
  }

  /** Stores a value if the item still has the token from `gets`. Null means that it is gone. */
  cas(key: Key, value: Value, cas: bigint | number, options: WriteOptions = 0): boolean | null {
    const [name, data, token] = [bytes("key", key), bytes("value", value), unsigned64("cas", cas)];
    const outcome = calling(() =>
      this.#handle.cas(name, data, token, ttlOf(options), flagsOf(options)),
    );
    return outcome === "not_found" ? null : outcome === "stored";
  }

  /** Deletes an item, and says whether there was one. */
  delete(key: Key): boolean {
    return calling(() => this.#handle.remove(bytes("key", key)));
  }

  /** Adds to a counter, wrapping at 2^64. Its new value is a bigint from 2^53; a miss is null. */
  incr(key: Key, delta: number | bigint = 1): number | bigint | null {
    return this.#count(key, true, delta);
  }

  /** Takes from a counter, stopping at 0. Its new value is a bigint from 2^53; a miss is null. */
  decr(key: Key, delta: number | bigint = 1): number | bigint | null {
    return this.#count(key, false, delta);
  }

  /** Drops every item, now or after `delay` seconds. */
  flushAll(delay = 0): void {
    this.#handle.flushAll(seconds("delay", delay));
  }

  /** Moves the clock forward by seconds, or by a duration such as `"2 days"`. */
  advance(seconds: number | string): void {
    calling(() => this.#handle.advance(`${seconds}`));
  }

  /** The Unix time on the store's clock, in seconds. */
  get time(): number {
    return this.#handle.time();
  }

  /** memcached's `stats`, or those of one group. */
  stats(
    group: "" | "items" | "slabs" | "sizes" | "settings" | "reset" = "",
  ): Record<string, number | string> {
    return JSON.parse(calling(() => this.#handle.stats(`${group}`)));
  }

  /** Opens a connection, to speak any of the protocols in raw bytes. */
  connect(): Connection {
    const connection = this.#handle.connect();
    return {
      feed: (data) => calling(() => this.#handle.feed(connection, bytes("data", data))),
      get closed() {
        return connection.isClosed();
      },
    };
  }

  #read(key: Key, ttl: number | undefined): Uint8Array | null {
    const found = calling(() => this.#handle.read(bytes("key", key), ttl, room));
    if (typeof found !== "number") return found ?? null;
    const value = Buffer.allocUnsafe(found);
    value.set(room.subarray(0, found));
    return value;
  }

  #write(mode: number, key: Key, value: Value, options: WriteOptions): boolean {
    return calling(() =>
      this.#handle.write(
        mode,
        bytes("key", key),
        bytes("value", value),
        ttlOf(options),
        flagsOf(options),
      ),
    );
  }

  #count(key: Key, up: boolean, delta: number | bigint): number | bigint | null {
    const value =
      calling(() => this.#handle.count(bytes("key", key), up, unsigned64("delta", delta))) ?? null;
    return value !== null && value <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
  }
}

/** One request, or one part of a reply, with its keys and value as bytes. */
export interface Message extends Omit<ParsedMessage, "keys" | "value"> {
  keys: Uint8Array[];
  value: Uint8Array | null;
}

function fromLatin1(text: string): Uint8Array {
  return (
    NodeBuffer?.from(text, "latin1") ??
    Uint8Array.from(text, (character) => character.charCodeAt(0))
  );
}

/** Reads one side of a connection in any of the three protocols, in pieces of any size. */
export class Parser {
  readonly #handle: ParserHandle;

  /** Without `side`, the first message tells whether they are requests or replies. */
  constructor({ side }: { side?: "requests" | "replies" } = {}) {
    const { Parser } = backend().stores;
    this.#handle = calling(() => new Parser(side && `${side}`));
  }

  /** Takes more bytes, and returns the messages that they complete. */
  feed(data: string | Uint8Array): Message[] {
    const messages: ParsedMessage[] = JSON.parse(this.#handle.feed(bytes("data", data)));
    return messages.map((message) => ({
      ...message,
      keys: message.keys.map(fromLatin1),
      value: message.value === null ? null : fromLatin1(message.value),
    }));
  }

  /** Throws if the stream has stopped in the middle of a message. */
  finish(): void {
    calling(() => this.#handle.finish());
  }
}

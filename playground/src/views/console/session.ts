// Runs in a worker: plays a script into a new store, and looks at what it then holds.

import { Store } from "memtwin-wasm";
import { format, plural } from "../../report/format";
import { type Entry, fillPrefix, MOST_FILLED, type Script, START } from "./script";

const MOST_ITEMS = 200;
const MOST_REPLY = 20_000;

export interface ListedItem {
  key: string;
  bytes: number;
  slab: number;
  /** The seconds that it has left, if it has a TTL. */
  left: number | null;
}

const byName = new Intl.Collator("en", { numeric: true }).compare;
const decoder = new TextDecoder();

function perform({ memory, entries }: Script) {
  const store = new Store({ memory, time: START });
  let connection = store.connect();
  const answer = (entry: Entry, index: number): string => {
    if ("line" in entry) {
      const reply = decoder.decode(connection.feed(`${entry.line}\r\n`)).replaceAll("\r\n", "\n");
      if (!connection.closed)
        return reply.length > MOST_REPLY ? `${reply.slice(0, MOST_REPLY)}…` : reply;
      connection = store.connect();
      return `${reply}(The server hung up. This is a new connection.)`;
    }
    if ("seconds" in entry) {
      store.advance(entry.seconds);
      return `The clock moves on ${format("seconds", entry.seconds)}.`;
    }
    const value = new Uint8Array(entry.bytes).fill("x".charCodeAt(0));
    let stored = 0;
    for (let number = 0; number < Math.min(entry.count, MOST_FILLED); number++) {
      stored += Number(store.set(fillPrefix(index) + number, value, entry.ttl));
    }
    return `Stored ${plural(stored, "item")} of ${format("bytes", entry.bytes)}.`;
  };
  return { store, replies: entries.map(answer) };
}

function itemsOf(store: Store): ListedItem[] {
  const now = Math.floor(store.time);
  const dump = decoder.decode(store.connect().feed("lru_crawler metadump all\r\n"));
  return Array.from(dump.match(/^key=.*/gm) ?? [], (line) => {
    const fields = new URLSearchParams(line.replaceAll(" ", "&"));
    const [expiry = 0, bytes = 0, slab = 0] = ["exp", "size", "cls"].map((name) =>
      Number(fields.get(name)),
    );
    return {
      key: fields.get("key") ?? "",
      bytes,
      slab,
      left: expiry < 0 ? null : expiry - now,
    };
  });
}

export function play(script: Script) {
  const { store, replies } = perform(script);
  const items = itemsOf(store);
  const slabs = store.stats("slabs");
  const ids = new Set(Object.keys(slabs).flatMap((name) => name.match(/^\d+(?=:)/) ?? []));
  const classes = [...ids].map((id) => {
    const figure = (name: string) => Number(slabs[`${id}:${name}`]);
    return {
      id,
      chunk: figure("chunk_size"),
      pages: figure("total_pages"),
      used: figure("used_chunks"),
      chunks: figure("total_chunks"),
    };
  });

  const live = new Set(items.map(({ key }) => key));
  const timeHasPassed = "seconds" in (script.entries.at(-1) ?? {});
  const earlier = timeHasPassed
    ? itemsOf(perform({ ...script, entries: script.entries.slice(0, -1) }).store)
    : [];
  const expired = earlier.filter(({ key }) => !live.has(key)).map((item) => ({ ...item, left: 0 }));
  // What was typed matters more than what was filled in.
  const isFill = ({ key }: ListedItem) => Number(/^fill\d+:/.test(key));
  const listed = [...expired, ...items].sort(
    (a, b) => isFill(a) - isFill(b) || byName(a.key, b.key),
  );
  const { evictions, limit_maxbytes: limit } = store.stats();
  return {
    replies,
    classes,
    items: listed.slice(0, MOST_ITEMS),
    live: items.length,
    expired: expired.length,
    elapsed: store.time - START,
    evictions: Number(evictions),
    limit: Number(limit),
  };
}

// What has been done at the console. A link holds this, and the store is rebuilt from it.

import type { Spellings } from "../../ui/code";

export type Entry =
  { line: string } | { seconds: number } | { count: number; bytes: number; ttl: number };

export interface Script {
  memory: string;
  entries: Entry[];
}

/** A fixed start, so that a link gives the same replies on any day. */
export const START = 1_700_000_000;
export const MOST_FILLED = 100_000;

export function fillPrefix(index: number): string {
  return `fill${index}:`;
}

export function spellScript({ memory, entries }: Script): Spellings {
  // A link can hold text where a number belongs.
  const quoted = JSON.stringify;
  const python = entries.map((entry, index) => {
    if ("line" in entry) return `send(${quoted(entry.line)})`;
    if ("seconds" in entry) return `store.advance(${quoted(entry.seconds)})`;
    const values = [fillPrefix(index), entry.count, entry.bytes, entry.ttl];
    return `fill(${values.map((value) => quoted(value)).join(", ")})`;
  });
  return {
    Python: `import memtwin as mt

store = mt.Store(memory=${quoted(memory)}, time=${START})
connection = store.connect()


def send(line):
    print(connection.feed(line.encode() + b"\\r\\n").decode(), end="")


def fill(prefix, count, size, ttl):
    for number in range(count):
        store.set(f"{prefix}{number}", b"x" * size, ttl=ttl)


${python.join("\n")}
`,
    Node: `import * as mt from "memtwin";

const store = new mt.Store({ memory: ${quoted(memory)}, time: ${START} });
const connection = store.connect();

function send(line) {
  process.stdout.write(connection.feed(line + "\\r\\n"));
}

function fill(prefix, count, size, ttl) {
  for (let number = 0; number < count; number++) store.set(prefix + number, "x".repeat(size), ttl);
}

${python.join(";\n")};
`,
  };
}

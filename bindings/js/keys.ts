// Keys cross into the core in bulk: as one buffer, never one by one.

import { inField } from "./error.js";

/** Text stands for its UTF-8 bytes, and an integer for its decimal text. */
export type Key = string | Uint8Array | number | bigint;

/** Keys end to end, as Arrow lays them out: key `i` is `data[offsets[i]..offsets[i + 1]]`. */
export interface PackedKeys {
  data: Uint8Array;
  offsets: Uint32Array;
}

/** A list of keys, packed keys, or the bytes of a file with one key on each line. */
export type Keys = Iterable<Key> | PackedKeys | Uint8Array;

const encoder = new TextEncoder();
let scratch = new Uint8Array(0);

export function isPacked(keys: unknown): keys is PackedKeys {
  return ArrayBuffer.isView((keys as PackedKeys | undefined)?.offsets);
}

function textOf(file: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(file);
  } catch {
    throw inField("keys", "the file is not UTF-8 text; pass such keys as a list of buffers");
  }
}

export function asList(keys: Exclude<Keys, PackedKeys>): readonly Key[] {
  if (keys instanceof Uint8Array) {
    return textOf(keys)
      .split(/\r?\n\ufeff?|\r$/)
      .filter((line) => /[^ \t\f]/.test(line));
  }
  if (typeof keys === "string" || !keys?.[Symbol.iterator]) {
    throw inField("keys", `expected a list of keys, got ${typeof keys}`);
  }
  return Array.isArray(keys) ? keys : Array.from(keys);
}

/** Text keys joined by line feeds, in a buffer that the next call reuses. */
export function joined(keys: readonly Key[]): Uint8Array | undefined {
  for (const key of keys) if (typeof key !== "string") return undefined;
  const text = keys.join("\n");
  if (scratch.length < 3 * text.length) scratch = new Uint8Array(3 * text.length);
  return scratch.subarray(0, encoder.encodeInto(text, scratch).written);
}

export function pack(keys: readonly Key[], firstIndex = 0): PackedKeys {
  let data = new Uint8Array(32 * keys.length);
  const offsets = new Uint32Array(keys.length + 1);
  let end = 0;
  for (let index = 0; index < keys.length; index++) {
    const key = textOrBytes(keys[index], firstIndex + index);
    if (data.length < end + 3 * key.length) {
      const larger = new Uint8Array(2 * end + 3 * key.length);
      larger.set(data.subarray(0, end));
      data = larger;
    }
    if (typeof key === "string") {
      end += encoder.encodeInto(key, data.subarray(end)).written;
    } else {
      data.set(key, end);
      end += key.length;
    }
    offsets[index + 1] = end;
  }
  return { data: data.subarray(0, end), offsets };
}

function textOrBytes(key: unknown, index: number): string | Uint8Array {
  if (typeof key === "string" || key instanceof Uint8Array) return key;
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return String(key);
  throw inField(`keys[${index}]`, `a key is a string, bytes or an integer, not ${String(key)}`);
}

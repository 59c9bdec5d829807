// JavaScript values as a JSON request, with the bulk data set beside it.

import { inField } from "./error.js";
import type { Fleet } from "./fleet.js";
import type { FleetDescription, ServerDescription } from "./generated/requests.js";
import { asList, isPacked, type Keys, type PackedKeys, pack } from "./keys.js";

export type ByteStream = AsyncIterable<Uint8Array | string> | ReadableStream<Uint8Array>;
/** A path, or a file's contents in any of their usual forms. */
export type SourceLike = string | { text: string } | Uint8Array | ArrayBuffer | Blob | ByteStream;
/** Keys, or a file with one on each line. */
export type KeysLike = Keys | SourceLike;
export type FleetLike = Fleet | FleetDescription;
export type ServerLike = ServerDescription;

export type Input = { name: string } & (
  | { keys: PackedKeys }
  | { bytes: Uint8Array }
  | { blob: Blob }
  | { stream: ByteStream }
);

export function encode(request: object, keyFields: readonly string[]): [string, Input[]] {
  const inputs: Input[] = [];
  const encodeField = ([field, given]: [string, unknown]): string => {
    const attach = (value: unknown): unknown => {
      const contents = contentsOf(value, keyFields.includes(field));
      if (!contents) return plain(value, field);
      let name = (value instanceof Blob && (value as File).name) || field;
      while (inputs.some((input) => input.name === name)) name += "'";
      inputs.push({ name, ...contents });
      return { attached: name };
    };
    // The holder has the value as it was given, before any `toJSON`.
    const replace = function (this: Record<string, unknown>, name: string, value: unknown) {
      return attach(this[name] instanceof Uint8Array ? this[name] : value);
    };
    return `${JSON.stringify(field)}:${JSON.stringify(attach(given), replace)}`;
  };
  if (typeof request !== "object" || request === null || Array.isArray(request)) {
    throw inField("request", "expected one object that holds the request's fields");
  }
  const given = Object.entries(request).filter(
    ([, value]) => value !== undefined && value !== null,
  );
  return [`{${given.map(encodeField).join(",")}}`, inputs];
}

function contentsOf(value: unknown, takesKeys: boolean) {
  if (typeof value !== "object" || value === null) return undefined;
  if (value instanceof Uint8Array) return { bytes: value };
  if (value instanceof ArrayBuffer) return { bytes: new Uint8Array(value) };
  if (value instanceof Blob) return { blob: value };
  if (Symbol.asyncIterator in value || "getReader" in value) return { stream: value as ByteStream };
  if (takesKeys && isPacked(value)) return { keys: value };
  if (takesKeys && Symbol.iterator in value)
    return { keys: pack(asList(value as Iterable<string>)) };
  return undefined;
}

function plain(value: unknown, field: string): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw inField(field, `expected a finite number, got ${value}`);
  }
  if (typeof value === "function" || typeof value === "symbol") {
    throw inField(field, `a request cannot hold a ${typeof value}`);
  }
  if (typeof value === "bigint") return Number(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? Array.from(value) : value;
}

/** A stream's bytes. Not every browser can iterate a `ReadableStream`. */
export async function* chunksOf(stream: ByteStream): AsyncGenerator<Uint8Array> {
  const bytes = (chunk: Uint8Array | string) =>
    typeof chunk === "string" ? new TextEncoder().encode(chunk) : chunk;
  if (!("getReader" in stream)) {
    for await (const chunk of stream) yield bytes(chunk);
    return;
  }
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read())
    yield bytes(next.value);
}

// What the page and its workers say to each other.

import type { Progress } from "memtwin-wasm";

export interface Failure {
  message: string;
  /** The message without its place. */
  reason: string;
  field: string | null;
  line: number | null;
}

export type Order =
  | { module: WebAssembly.Module }
  | { id: number; task: string; input: unknown }
  | { id: number; cancel: true };

export type Reply = { id: number } & (
  | { progress: Progress }
  | { value: unknown }
  | { failure: Failure; crashed: boolean }
);

export function asFailure(thrown: unknown): Failure {
  const { message = String(thrown), reason, field, line } = thrown as Partial<Failure>;
  return { message, reason: reason || message, field: field ?? null, line: line ?? null };
}

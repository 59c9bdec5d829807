// What the Node addon and the WebAssembly module each provide.

import type { Progress } from "./generated/reports.js";
import type { Input } from "./inputs.js";
import type { StoreClasses } from "./store-handles.js";

export interface FleetHandle {
  description(): string;
  layout(mostArcs: number): string;
  locate(key: string): number;
  locateJoined(data: Uint8Array, owners: Int32Array): boolean;
  locatePacked(data: Uint8Array, offsets: Uint32Array, owners: Int32Array): void;
}

export interface JobHandle {
  start(operation: string, request: string, inputs: readonly Input[]): Promise<void>;
  /** Works for about 50 ms, and lets the event loop turn. */
  step(): Promise<Progress>;
  /** The report and its view, as JSON. */
  finish(): Promise<string[]>;
  free(): void;
}

export interface Backend {
  fleet(description: string): FleetHandle;
  job(): JobHandle;
  stores: StoreClasses;
  /** A view as text or as a page. WebAssembly leaves the renderers out. */
  render?(view: string, asHtml: boolean): string;
}

let current: Backend | undefined;

export function useBackend(chosen: Backend): void {
  current = chosen;
}

export function backend(): Backend {
  if (!current) throw new Error("memtwin is not loaded yet: await init() first");
  return current;
}

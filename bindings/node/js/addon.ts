// The native addon for this platform, if the package has one.

import { existsSync } from "node:fs";
import { join } from "node:path";

import type { FleetHandle } from "../../js/backend.js";
import type { StoreClasses } from "../../js/store-handles.js";

export interface Pipe {
  write(bytes: Uint8Array): Promise<boolean>;
  close(): void;
}

export interface NativeJob {
  attachBytes(name: string, bytes: Uint8Array): void;
  attachKeys(name: string, data: Uint8Array, offsets: Uint32Array): void;
  attachStream(name: string): Pipe;
  start(operation: string, request: string): Promise<void>;
  step(): Promise<string>;
  finish(): Promise<string[]>;
  free(): void;
}

export interface Addon extends StoreClasses {
  Fleet: new (description: string) => FleetHandle;
  Job: { create(): NativeJob };
  render(view: string, asHtml: boolean): string;
  main(words: string[]): number;
}

export const PLATFORM = `${process.platform}-${process.arch}`;
export const DIST = join(__dirname, "..", "..");

function load(): Addon | undefined {
  const path = join(DIST, `memtwin.${PLATFORM}.node`);
  try {
    return require(path);
  } catch (failure) {
    // An addon built for another C library fails to load, just as a missing one does.
    if (existsSync(join(DIST, "glue"))) return undefined;
    throw new Error(`memtwin has no working addon for ${PLATFORM}`, { cause: failure });
  }
}

export const addon = load();

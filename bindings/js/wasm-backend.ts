// The backend on the WebAssembly module, for browsers and for Node without its addon.

import type { Backend, FleetHandle, JobHandle } from "./backend.js";
import type { Progress } from "./generated/reports.js";
import { chunksOf, type Input } from "./inputs.js";
import type { StoreClasses } from "./store-handles.js";

/** Reads files for the core. Both methods throw where there is no such file. */
export interface Files {
  size(path: string): number;
  read(path: string, start: number, length: number): Uint8Array;
}

interface WasmJob {
  attachBytes(name: string, bytes: Uint8Array): void;
  attachKeys(name: string, data: Uint8Array, offsets: Uint32Array): void;
  attachFile(name: string): void;
  start(operation: string, request: string): void;
  advance(budget: number): Progress;
  finish(): string[];
  free(): void;
}

export interface WasmModule extends StoreClasses {
  Fleet: new (description: string, files: Files) => FleetHandle;
  Job: new (files: Files) => WasmJob;
}

declare const FileReaderSync:
  | (new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer })
  | undefined;

const SLICE_MS = 50;

export function wasmBackend(module: WasmModule, files: Files): Backend {
  return {
    fleet: (description) => new module.Fleet(description, files),
    job: () => new Job(module, files),
    stores: module,
  };
}

class Job implements JobHandle {
  readonly #job: WasmJob;
  readonly #opened = new Map<string, Files>();
  #budget = 1 << 16;

  constructor(module: WasmModule, files: Files) {
    const holder = (path: string) => this.#opened.get(path) ?? files;
    this.#job = new module.Job({
      size: (path) => holder(path).size(path),
      read: (path, start, length) => holder(path).read(path, start, length),
    });
  }

  async start(operation: string, request: string, inputs: readonly Input[]): Promise<void> {
    for (const input of inputs) {
      if ("keys" in input) this.#job.attachKeys(input.name, input.keys.data, input.keys.offsets);
      else if ("bytes" in input) this.#job.attachBytes(input.name, input.bytes);
      else if ("blob" in input) {
        this.#opened.set(input.name, await open(input.blob));
        this.#job.attachFile(input.name);
      } else {
        // The core cannot wait for a stream here, so it gets the whole of it.
        const chunks: BlobPart[] = [];
        for await (const chunk of chunksOf(input.stream)) chunks.push(chunk as BlobPart);
        this.#job.attachBytes(input.name, new Uint8Array(await new Blob(chunks).arrayBuffer()));
      }
    }
    this.#job.start(operation, request);
  }

  async step(): Promise<Progress> {
    const started = performance.now();
    const progress = this.#job.advance(this.#budget);
    const room = Math.min(Math.max(SLICE_MS / (performance.now() - started), 0.25), 4);
    this.#budget = Math.min(Math.max(Math.round(this.#budget * room), 1 << 10), 1 << 26);
    if (!progress.finished) await nextTurn();
    return progress;
  }

  async finish(): Promise<string[]> {
    return this.#job.finish();
  }

  free(): void {
    this.#job.free();
  }
}

/** A worker can read a blob a slice at a time. Elsewhere it has to be read whole. */
async function open(blob: Blob): Promise<Files> {
  const size = () => blob.size;
  if (typeof FileReaderSync === "undefined") {
    const bytes = new Uint8Array(await blob.arrayBuffer());
    return { size, read: (_, start, length) => bytes.subarray(start, start + length) };
  }
  const reader = new FileReaderSync();
  const read: Files["read"] = (_, start, length) =>
    new Uint8Array(reader.readAsArrayBuffer(blob.slice(start, start + length)));
  return { size, read };
}

/** Unlike a timer, a message is not delayed in a hidden tab. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

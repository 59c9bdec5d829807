// The page's side of the workers. Each starts, and fetches its module, on first need.

import type { Progress } from "memtwin-wasm";
import wholeUrl from "memtwin-wasm/memtwin.wasm?url";
import placementUrl from "memtwin-wasm/placement.wasm?url";
import { asFailure, type Order, type Reply } from "./protocol";
import type { TaskName } from "./tasks";

const modules = new Map<string, Promise<WebAssembly.Module>>();

function compiled(url: string): Promise<WebAssembly.Module> {
  // Not compileStreaming, which fails on a static host that sends the wrong content type.
  const download = async () => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`memtwin could not be loaded (HTTP ${response.status})`);
    return WebAssembly.compile(await response.arrayBuffer());
  };
  const module = modules.get(url) ?? download();
  modules.set(url, module);
  module.catch(() => modules.delete(url));
  return module;
}

class Engine {
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #worker: Promise<Worker> | undefined;
  #lastId = 0;

  constructor(readonly url: string) {}

  run(task: TaskName, input: unknown, signal: AbortSignal, onProgress: (now: Progress) => void) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (reply) => {
        if ("progress" in reply) return onProgress(reply.progress);
        this.#waiting.delete(id);
        if ("value" in reply) return resolve(reply.value);
        reject(reply.failure);
        if (reply.crashed) this.#stop(reply.failure);
      });
      signal.addEventListener("abort", () => {
        if (this.#waiting.delete(id)) this.#send({ id, cancel: true });
        reject(signal.reason);
      });
      this.#send({ id, task, input });
    });
  }

  #send(order: Order): void {
    this.#worker ??= this.#start();
    this.#worker.then((worker) => worker.postMessage(order)).catch((error) => this.#stop(error));
  }

  async #start(): Promise<Worker> {
    const module = await compiled(this.url);
    const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<Reply>) => this.#waiting.get(data.id)?.(data);
    worker.onerror = () => this.#stop(new Error("memtwin's worker could not be started"));
    worker.postMessage({ module } satisfies Order);
    return worker;
  }

  /** Fails all that is under way. The next run gets a new worker. */
  #stop(cause: unknown): void {
    this.#worker?.then((worker) => worker.terminate()).catch(() => {});
    this.#worker = undefined;
    const failure = asFailure(cause);
    for (const [id, settle] of this.#waiting) settle({ id, failure, crashed: false });
  }
}

/** Pictures have a worker of their own, so that they follow a slider while keys are counted. */
const pictures = new Engine(placementUrl);
const counts = new Engine(placementUrl);
const whole = new Engine(wholeUrl);

const LIGHT: Partial<Record<TaskName, Engine>> = {
  clients: pictures,
  sketch: pictures,
  survey: counts,
  reshard: counts,
};

export function engineFor(task: TaskName): Engine {
  return LIGHT[task] ?? whole;
}

import { init, type RunOptions } from "memtwin-wasm";
import { asFailure, type Order, type Reply } from "./protocol";
import { tasks } from "./tasks";

type Task = (input: unknown, options: RunOptions) => unknown;

const running = new Map<number, AbortController>();
const reply = (message: Reply) => postMessage(message);
let ready: Promise<void>;

addEventListener("message", async ({ data: order }: MessageEvent<Order>) => {
  if ("module" in order) {
    ready = init(order.module);
    return;
  }
  const { id } = order;
  if ("cancel" in order) return running.get(id)?.abort();
  const controller = new AbortController();
  running.set(id, controller);
  try {
    await ready;
    const value = await (Reflect.get(tasks, order.task) as Task)(order.input, {
      signal: controller.signal,
      onProgress: (progress) => reply({ id, progress }),
    });
    reply({ id, value });
  } catch (thrown) {
    reply({ id, failure: asFailure(thrown), crashed: thrown instanceof WebAssembly.RuntimeError });
  } finally {
    running.delete(id);
  }
});

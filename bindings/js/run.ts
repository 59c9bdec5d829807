// Running an operation. Between steps it reports progress and notices an abort.

import { backend } from "./backend.js";
import { translated } from "./error.js";
import type { Progress, View } from "./generated/reports.js";
import { encode } from "./inputs.js";

export interface RunOptions {
  /** Stops the run, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called about every 50 ms. */
  onProgress?: (progress: Progress) => void;
}

/** What every report has besides its fields. None of it is enumerable. */
export interface Report {
  /** The summary, tables and charts, as data. */
  readonly view: View;
  /** A copy of the fields: what `--json` prints. */
  toDict(): Record<string, unknown>;
  /** The report as the command line prints it; in WebAssembly, its headline. */
  toString(): string;
  /** A whole page that needs no other file. It needs the native addon. */
  toHTML(): string;
}

export async function run<Fields>(
  operation: string,
  request: object,
  keyFields: readonly string[],
  options: RunOptions = {},
): Promise<Fields & Report> {
  // Callers may also put the options in the request.
  const { signal = options.signal, onProgress = options.onProgress } = (request ??
    {}) as RunOptions;
  const fields = Array.isArray(request) ? request : { ...request, signal: null, onProgress: null };
  signal?.throwIfAborted();
  const [text, inputs] = encode(fields, keyFields);
  const job = backend().job();
  let stop = () => {};
  const aborted = new Promise<never>((_, reject) => {
    stop = () => reject(signal?.reason);
  });
  signal?.addEventListener("abort", stop);
  const unlessAborted = <Result>(work: Promise<Result>) => Promise.race([aborted, work]);
  try {
    await unlessAborted(job.start(operation, text, inputs));
    for (;;) {
      const progress = await unlessAborted(job.step());
      if (progress.finished) break;
      onProgress?.(progress);
    }
    const [report = "", view = ""] = await unlessAborted(job.finish());
    return withMethods(report, view);
  } catch (thrown) {
    throw translated(thrown);
  } finally {
    signal?.removeEventListener("abort", stop);
    job.free();
  }
}

function withMethods<Fields>(report: string, view: string): Fields & Report {
  const { render } = backend();
  const toHTML = () => {
    if (!render) throw new Error("toHTML() needs the native addon; draw `report.view` instead");
    return render(view, true);
  };
  return Object.defineProperties(JSON.parse(report), {
    view: { get: () => JSON.parse(view) },
    toDict: { value: () => JSON.parse(report) },
    toString: { value: () => render?.(view, false) ?? JSON.parse(view).headline },
    toHTML: { value: toHTML },
  });
}

// The backend on the native addon.

import type { Backend, JobHandle } from "../../js/backend.js";
import type { Progress } from "../../js/generated/reports.js";
import { type ByteStream, chunksOf, type Input } from "../../js/inputs.js";
import type { Addon, NativeJob, Pipe } from "./addon.js";

export function nativeBackend(addon: Addon): Backend {
  return {
    fleet: (description) => new addon.Fleet(description),
    job: () => new Job(addon.Job.create()),
    stores: addon,
    render: addon.render,
  };
}

class Job implements JobHandle {
  readonly #job: NativeJob;
  readonly #pipes: Pipe[] = [];
  #streamFailure: { cause: unknown } | undefined;

  constructor(job: NativeJob) {
    this.#job = job;
  }

  start(operation: string, request: string, inputs: readonly Input[]): Promise<void> {
    for (const input of inputs) {
      if ("keys" in input) this.#job.attachKeys(input.name, input.keys.data, input.keys.offsets);
      else if ("bytes" in input) this.#job.attachBytes(input.name, input.bytes);
      else void this.#pump(input.name, "blob" in input ? input.blob.stream() : input.stream);
    }
    return this.#checked(this.#job.start(operation, request));
  }

  async step(): Promise<Progress> {
    return JSON.parse(await this.#checked(this.#job.step()));
  }

  finish(): Promise<string[]> {
    return this.#checked(this.#job.finish());
  }

  free(): void {
    for (const pipe of this.#pipes) pipe.close();
    this.#job.free();
  }

  async #pump(name: string, stream: ByteStream): Promise<void> {
    const pipe = this.#job.attachStream(name);
    this.#pipes.push(pipe);
    try {
      for await (const chunk of chunksOf(stream)) if (!(await pipe.write(chunk))) break;
    } catch (cause) {
      this.#streamFailure = { cause };
    } finally {
      pipe.close();
    }
  }

  /** To the core, a stream that failed looks like one that ended. */
  #checked<Result>(work: Promise<Result>): Promise<Result> {
    return work.finally(() => {
      if (this.#streamFailure) throw this.#streamFailure.cause;
    });
  }
}

// What a worker can be asked to do.

import type { Report, RunOptions, View } from "memtwin-wasm";
import * as memtwin from "memtwin-wasm";
import { survey } from "../views/clients/survey";
import { play } from "../views/console/session";
import { sketch } from "../views/ring/sketch";

const { clients, curve, decode, doctor, importFleet, migrate } = memtwin;
const { replay, reshard, size, syncCheck, syncShow } = memtwin;

/** A report's fields and its view, in a form that can cross to the page. */
export interface Answer<Fields> {
  report: Fields;
  view: View;
}

function answering<Request, Fields>(
  operation: (request: Request, options: RunOptions) => Promise<Fields & Report>,
) {
  return async (request: Request, options: RunOptions): Promise<Answer<Fields>> => {
    const report = await operation(request, options);
    return { report, view: report.view };
  };
}

/** Runs the scenarios in turn, under one progress bar. */
async function migrations(requests: memtwin.Requests.MigrateRequest[], options: RunOptions) {
  const answers: Answer<memtwin.MigrateReport>[] = [];
  for (const [index, request] of requests.entries()) {
    const onProgress = (progress: memtwin.Progress) =>
      options.onProgress?.({
        ...progress,
        fraction: (index + (progress.fraction ?? 0)) / requests.length,
      });
    answers.push(await answering(migrate)(request, { ...options, onProgress }));
  }
  return answers;
}

export const tasks = {
  clients: answering(clients),
  curve: answering(curve),
  decode: answering(decode),
  doctor: answering(doctor),
  import: answering(importFleet),
  replay: answering(replay),
  reshard: answering(reshard),
  size: answering(size),
  sync_check: answering(syncCheck),
  sync_show: answering(syncShow),
  migrations,
  play,
  sketch,
  survey,
};

export type TaskName = keyof typeof tasks;
export type InputOf<Name extends TaskName> = Parameters<(typeof tasks)[Name]>[0];
export type ValueOf<Name extends TaskName> = Awaited<ReturnType<(typeof tasks)[Name]>>;

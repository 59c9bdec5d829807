import type { Progress } from "memtwin-wasm";
import { useEffect, useRef, useState } from "preact/hooks";
import { engineFor } from "./engine";
import { asFailure, type Failure } from "./protocol";
import type { InputOf, TaskName, ValueOf } from "./tasks";

/** How long typing must pause before a long run starts again. */
const PAUSE_MS = 300;

export interface RunState {
  busy: boolean;
  cancelled: boolean;
  progress?: Progress;
  failure?: Failure;
  cancel(): void;
  restart(): void;
}

export interface Run<Name extends TaskName> extends RunState {
  /** The last good result, and the input that gave it. */
  last?: { input: InputOf<Name>; value: ValueOf<Name> };
}

function fingerprint(input: unknown): string {
  return JSON.stringify(input, (_, value) =>
    value instanceof File ? [value.name, value.size, value.lastModified] : value,
  );
}

/**
 * Runs a task whenever its input changes, and not while there is none.
 *
 * New input stops a run and starts another after a pause. A `live` run instead finishes and shows
 * its result, and then takes the newest input, so that it keeps up with a slider.
 */
export function useTask<Name extends TaskName>(
  task: Name,
  input: InputOf<Name> | undefined,
  { live = false } = {},
): Run<Name> {
  type Ending = { key: string; failure?: Failure; cancelled?: boolean };
  const [last, setLast] = useState<Run<Name>["last"]>();
  const [ending, setEnding] = useState<Ending>();
  const [progress, setProgress] = useState<Progress>();
  const [attempt, setAttempt] = useState(0);
  const queue = useRef(Promise.resolve());
  const stop = useRef(() => {});
  const key = input === undefined ? "" : `${attempt} ${fingerprint(input)}`;

  useEffect(() => {
    if (input === undefined) return;
    const controller = new AbortController();
    let wanted = true;
    const work = async () => {
      if (!wanted) return;
      try {
        const value = await engineFor(task).run(task, input, controller.signal, setProgress);
        setLast({ input, value: value as ValueOf<Name> });
        setEnding({ key });
      } catch (thrown) {
        if (wanted) setEnding({ key, failure: asFailure(thrown) });
      }
    };
    if (live) queue.current = queue.current.then(work);
    else setTimeout(work, ending ? PAUSE_MS : 0);
    setEnding((before) => before && { key: "", failure: before.failure });
    setProgress(undefined);
    stop.current = () => {
      wanted = false;
      controller.abort();
    };
    return () => {
      wanted = false;
      if (!live) controller.abort();
    };
  }, [key]);

  const busy = key !== "" && ending?.key !== key;
  return {
    last,
    busy,
    progress,
    cancelled: ending?.key === key && ending.cancelled === true,
    failure: key ? ending?.failure : undefined,
    cancel() {
      if (!busy) return;
      stop.current();
      setEnding({ key, cancelled: true });
    },
    restart: () => setAttempt(attempt + 1),
  };
}

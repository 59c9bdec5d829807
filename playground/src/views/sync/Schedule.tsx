// A bad schedule, a step at a time: who does what, and what the row and the cache then hold.

import type { SyncAnomaly, SyncFrame, SyncLane, SyncRow } from "memtwin-wasm";
import { Scroller } from "../../ui/layout";

const LANES: SyncLane[] = ["writer", "database", "job", "cache", "reader"];

type Moment = Pick<SyncFrame, "rows" | "cache" | "caches" | "diverged">;

function rowText({ name, num, note, active }: SyncRow): string {
  return `num=${num} name=${name} note=${note}${active ? "" : " (withdrawn)"}`;
}

function rowsText({ rows }: Moment): string {
  return (
    Object.entries(rows)
      .map(([id, row]) => `${id}: ${rowText(row)}`)
      .join("\n") || "no rows"
  );
}

function cacheText({ cache, caches }: Moment): string {
  const one = (entries: Moment["cache"]) =>
    entries
      ? Object.entries(entries)
          .map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
          .join("\n") || "empty"
      : "down";
  const several = Object.entries(caches ?? {}).map(
    ([name, entries]) => `[${name}] ${one(entries)}`,
  );
  return new Set(Object.values(caches ?? {}).map(one)).size > 1 ? several.join("\n") : one(cache);
}

interface Props {
  anomaly: SyncAnomaly;
  /** How many steps have been taken. */
  step: number;
  onStep: (step: number) => void;
}

export function Schedule({ anomaly, step, onStep }: Props) {
  const { steps, initial } = anomaly;
  const start: Moment = { rows: initial.rows ?? {}, cache: initial.cache ?? {}, diverged: {} };
  const after = (count: number): Moment => steps[count - 1] ?? start;
  const now = after(step);
  const wrong = [...new Set(Object.values(now.diverged))].join(", ");
  const lanes = LANES.filter(
    (lane) => lane !== "job" || steps.some((frame) => frame.lane === lane),
  );
  const held = (lane: SyncLane, count: number) => {
    const text = lane === "database" ? rowsText : lane === "cache" ? cacheText : undefined;
    const changed = text && (count === 0 || text(after(count)) !== text(after(count - 1)));
    const isWrong = lane === "cache" && Object.keys(after(count).diverged).length > 0;
    return changed && <span class={isWrong ? "held wrong" : "held"}>{text(after(count))}</span>;
  };
  // Not `disabled`, which would drop the keyboard's focus at the start.
  const mover = (label: string, to: number) => {
    const isOut = to < 0;
    return (
      <button type="button" aria-disabled={isOut} onClick={() => isOut || onStep(to)}>
        {label}
      </button>
    );
  };
  return (
    <>
      <div class="stepper">
        {mover("← Back", step - 1)}
        <input
          type="range"
          aria-label="Step"
          max={steps.length}
          value={step}
          onInput={(event) => onStep(event.currentTarget.valueAsNumber)}
        />
        {step < steps.length ? mover("Next →", step + 1) : mover("Start over", 0)}
      </div>
      <p class="narration" aria-live="polite">
        <b>
          Step {step} of {steps.length}.
        </b>{" "}
        {steps[step - 1]?.words ?? "Nothing has happened yet."}
      </p>
      <div class="versus" data-testid="versus">
        <div>
          <small>The committed row</small>
          <pre>{rowsText(now)}</pre>
        </div>
        <span class={wrong ? "tag error" : "tag good"}>{wrong ? `≠ ${wrong}` : "consistent"}</span>
        <div>
          <small>The cached value</small>
          <pre>{cacheText(now)}</pre>
        </div>
      </div>
      <Scroller label="Lanes" class="tall">
        <table class="lanes">
          <thead>
            <tr>
              <th scope="col">Step</th>
              {lanes.map((lane) => (
                <th key={lane} scope="col">
                  {lane}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[undefined, ...steps].map((frame, count) => (
              <tr
                key={count}
                class={count > step ? "ahead" : undefined}
                aria-current={count === step && "step"}
              >
                <th scope="row">
                  <button
                    type="button"
                    class="quiet"
                    aria-label={`Go to step ${count}`}
                    onClick={() => onStep(count)}
                  >
                    {count}
                  </button>
                </th>
                {lanes.map((lane) => (
                  <td key={lane}>
                    {frame?.lane === lane && (
                      <span class={`act ${lane}`}>
                        <small>{frame.actor}</small> {frame.label}
                      </span>
                    )}
                    {count <= step && held(lane, count)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
    </>
  );
}

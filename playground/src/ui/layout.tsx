import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { RunState } from "../engine/use-task";
import { format } from "../report/format";
import { Failures } from "./fields";

interface WorkbenchProps {
  runs: RunState[];
  /** Names the settings where they are folded away, on a phone. */
  summary: string;
  settings: ComponentChildren;
  children: ComponentChildren;
}

/** A view's settings beside its results, with the progress and errors of its runs. */
export function Workbench({ runs, summary, settings, children }: WorkbenchProps) {
  const [open, setOpen] = useState(false);
  const failures = runs.map((run) => run.failure);
  return (
    <Failures.Provider value={failures}>
      <div class="workbench" data-busy={runs.some((run) => run.busy)}>
        <section class="settings" aria-label="Settings">
          <button type="button" class="unfold" aria-expanded={open} onClick={() => setOpen(!open)}>
            <b>Settings</b> <span>{summary}</span>
          </button>
          <div class="stack">{settings}</div>
        </section>
        <div class="results stack">
          {children}
          <Status runs={runs} />
        </div>
      </div>
    </Failures.Provider>
  );
}

/** It floats over the page, so that results do not jump as it comes and goes. */
function Status({ runs }: { runs: RunState[] }) {
  const busy = runs.find((run) => run.busy);
  const cancelled = runs.filter((run) => run.cancelled);
  const failed = runs.find((run) => run.failure);
  if (busy) {
    const { progress } = busy;
    return (
      <div key="busy" class="status busy">
        <progress
          key={typeof progress?.fraction}
          aria-label="Progress"
          value={progress?.fraction ?? undefined}
        />
        <span>{progress ? `${format("count", progress.done)} ${progress.unit}` : "Working…"}</span>
        <button type="button" onClick={() => runs.map((run) => run.cancel())}>
          Cancel
        </button>
      </div>
    );
  }
  if (failed) {
    return (
      <div key="failed" class="status failed" role="alert">
        <span>
          {failed.failure?.message}
          {"last" in failed && !!failed.last && <small>The last good result is still shown.</small>}
        </span>
      </div>
    );
  }
  if (cancelled.length === 0) return null;
  return (
    <div key="cancelled" class="status" role="status">
      <span>Cancelled. Any result shown is from before.</span>
      <button type="button" onClick={() => cancelled.map((run) => run.restart())}>
        Run again
      </button>
    </div>
  );
}

interface CardProps {
  title: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Card({ title, actions, children }: CardProps) {
  return (
    <section class="card stack" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children || <div class="waiting" />}
    </section>
  );
}

/** A disclosure whose contents are built only while it is open. */
export function Fold({
  title,
  children,
}: {
  title: ComponentChildren;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && <div class="stack">{children}</div>}
    </details>
  );
}

/** A box that scrolls, by keyboard too. */
export function Scroller(props: { label: string; class?: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll only what has focus
    <figure class={`scroller ${props.class ?? ""}`} aria-label={props.label} tabIndex={0}>
      {props.children}
    </figure>
  );
}

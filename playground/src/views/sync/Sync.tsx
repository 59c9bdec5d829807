import type { SyncCheckReport, SyncVerdict } from "memtwin-wasm";
import { useTask } from "../../engine/use-task";
import { Details, Figures, Headline, Warnings } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Failures, Segments, Select, Text } from "../../ui/fields";
import { Card, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import { Schedule } from "./Schedule";
import "./sync.css";

interface State {
  preset: string;
  /** The design's text, once it has been edited. */
  edited?: string;
  /** After a switch to a fix: the design that was left, whose faults still apply. */
  left?: { preset: string; edited?: string; faults: Record<string, number> };
  anomaly: number;
  /** The steps taken, or -1 for all. */
  step: number;
}

export const initial: State = { preset: "cache-aside", anomaly: 0, step: -1 };

const FRESH = { edited: undefined, left: undefined, anomaly: 0, step: -1 };

const VERDICTS: Record<SyncVerdict, [words: string, tone: string]> = {
  safe: ["Passes: never wrong", "good"],
  passing: ["Passes: nothing lasts", "good"],
  bounded: ["Wrong for a time", "warning"],
  permanent: ["Fails: wrong for good", "error"],
  incomplete: ["Incomplete", "warning"],
};

export function Page({ state, update }: ViewProps<State>) {
  const { preset, edited, left } = state;
  const presets = useTask("sync_show", {}).last?.value.report.presets ?? [];
  const text = useTask("sync_show", { design: preset }, { live: true }).last?.value.report.text;
  const faults =
    left && Object.fromEntries(Object.entries(left.faults).map(([name, max]) => [name, { max }]));
  const run = useTask("sync_check", {
    design: edited === undefined ? preset : { text: edited },
    faults,
  });
  const { report, view } = run.last?.value ?? {};

  const settings = (
    // Whatever field an error names, it is in the design's text.
    <Failures.Provider value={[run.failure && { ...run.failure, field: "design" }]}>
      <Select
        label="Design"
        hint={presets.find(({ name }) => name === preset)?.summary}
        choices={presets.map(({ name }) => name)}
        value={preset}
        onChange={(preset) => update({ ...FRESH, preset })}
      />
      <div class="design">
        <Text
          label="Edit it"
          path="design"
          rows={24}
          value={edited ?? text ?? ""}
          onChange={(edited) => update({ edited, left: undefined, step: -1 })}
        />
      </div>
      {edited !== undefined && (
        <button type="button" onClick={() => update(FRESH)}>
          Undo my edits
        </button>
      )}
    </Failures.Provider>
  );
  return (
    <Workbench
      runs={[run]}
      summary={edited === undefined ? preset : `${preset}, edited`}
      settings={settings}
    >
      <Card
        title="Verdict"
        actions={<CopyRequest operation="sync_check" request={run.last?.input} />}
      >
        {report && view && (
          <>
            <div class="row">
              <span class={`tag large ${VERDICTS[report.verdict][1]}`} data-testid="verdict">
                {VERDICTS[report.verdict][0]}
              </span>
              {left && (
                <>
                  <span class="soft">under the same faults as before</span>
                  <button
                    type="button"
                    onClick={() => update({ ...FRESH, preset: left.preset, edited: left.edited })}
                  >
                    Back to {left.edited === undefined ? left.preset : "my design"}
                  </button>
                </>
              )}
            </div>
            <Headline view={view} />
            <Figures figures={view.summary.filter(({ label }) => label !== "Verdict")} />
            <Warnings warnings={view.warnings} />
            <Details view={view} />
          </>
        )}
      </Card>
      {report && <Anomalies {...{ report, state, update }} />}
    </Workbench>
  );
}

function Anomalies({ report, state, update }: ViewProps<State> & { report: SyncCheckReport }) {
  const { anomalies } = report;
  const anomaly = anomalies[state.anomaly] ?? anomalies[0];
  if (!anomaly) return null;
  const { fix, steps } = anomaly;
  const kinds: string[] = anomalies.map(({ kind }) => kind);
  const switchTo = (preset: string) => {
    const left = { preset: state.preset, edited: state.edited, faults: report.bounds.faults };
    update({ ...FRESH, preset, left });
  };
  return (
    <Card
      title={
        anomaly.lifetime === "passing"
          ? "The shortest passing disagreement"
          : "The shortest bad schedule"
      }
      actions={
        <Segments
          label="Anomaly"
          choices={kinds}
          value={anomaly.kind}
          onChange={(kind) => update({ anomaly: kinds.indexOf(kind), step: -1 })}
        />
      }
    >
      <p>
        {anomaly.words}{" "}
        {anomaly.faults.length > 0
          ? `It needs: ${anomaly.faults.join(", ")}.`
          : "It needs no fault."}
      </p>
      <Schedule
        anomaly={anomaly}
        step={state.step < 0 ? steps.length : Math.min(state.step, steps.length)}
        onStep={(step) => update({ step })}
      />
      {fix && (
        <div class="fix row apart">
          <p>
            <b>The nearest fix.</b> {fix.summary}.
            {fix.leaves.length > 0 && ` It leaves other anomalies: ${fix.leaves.join(", ")}.`}
          </p>
          <button type="button" class="primary" onClick={() => switchTo(fix.preset)}>
            Switch to {fix.preset}
          </button>
        </div>
      )}
    </Card>
  );
}

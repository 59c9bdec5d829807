// Events on a timeline: one track each, with a handle to drag or to move by the arrow keys.

import type { ClientProfile, Requests } from "memtwin-wasm";
import { useState } from "preact/hooks";
import { ClientFields } from "../../fleet/fields";
import { entriesOf, freshHosts } from "../../fleet/state";
import { format } from "../../report/format";
import { Check, Problem, Select, Text, useFailure } from "../../ui/fields";
import { KINDS, type PlacedEvent, RING, type Scenario } from "./scenario";

export const STEP_SECONDS = 5;

const FIELDS: Record<string, [label: string, placeholder: string]> = {
  servers: ["Servers", ""],
  by: ["By", "the same addresses"],
  weight: ["New weight", ""],
  rollout: ["Rollout takes", "no time"],
  detection: ["Noticed after", "no time"],
  factor: ["Times the traffic", ""],
  duration: ["Lasts", ""],
};

const KIND_CHOICES = Object.entries(KINDS).map(([kind, { label }]) => [kind, label] as const);

interface Props {
  scenario: Scenario;
  profiles: ClientProfile[];
  onChange: (events: PlacedEvent[]) => void;
}

export function Timeline({ scenario, profiles, onChange }: Props) {
  const { events, fleet, minutes } = scenario;
  const [opened, open] = useState(-1);
  const end = minutes * 60;
  const fresh = (kind: Requests.EventKind, at: number): PlacedEvent => {
    const listed = entriesOf(fleet);
    const added = events
      .filter((one) => one.kind === "add")
      .flatMap((one) => one.fields.servers?.split(/[\s,]+/) ?? []);
    const servers =
      kind === "add"
        ? freshHosts([...listed, ...added], 1).join()
        : (listed[0]?.split(" ")[0] ?? "");
    return { at, kind, fields: { servers, weight: "2", factor: "2", duration: "1min" } };
  };
  const add = () => {
    const last = Math.max(0, ...events.map(({ at }) => at));
    onChange([
      ...events,
      fresh("restart", Math.floor((last + end) / 2 / STEP_SECONDS) * STEP_SECONDS),
    ]);
    open(events.length);
  };
  return (
    <div class="timeline">
      <div class="ruler" aria-hidden="true">
        {[0, 1, 2, 3, 4].map((quarter) => (
          <span key={quarter}>{format("seconds", (end * quarter) / 4)}</span>
        ))}
      </div>
      {events.map((event, index) => {
        const set = (changed: PlacedEvent) => onChange(events.with(index, changed));
        const path = `events[${index}]`;
        const { label = event.kind, fields = [] } = KINDS[event.kind] ?? {};
        const name = fields.includes("servers") ? `${label} ${event.fields.servers ?? ""}` : label;
        return (
          <div key={index} class="event">
            <button
              type="button"
              aria-expanded={opened === index}
              onClick={() => open(opened === index ? -1 : index)}
            >
              <span>{name}</span> <span class="soft">{format("seconds", event.at)}</span>
            </button>
            <input
              type="range"
              max={end}
              step={STEP_SECONDS}
              value={event.at}
              aria-label={`Time of ${name}`}
              aria-valuetext={format("seconds", event.at)}
              onInput={({ currentTarget }) =>
                set({ ...event, at: Math.min(currentTarget.valueAsNumber, end - STEP_SECONDS) })
              }
            />
            {opened === index ? (
              <div class="editor">
                <Select
                  label="Event"
                  path={[`${path}.kind`, `${path}.at`, `${path}.strategy`]}
                  choices={KIND_CHOICES}
                  value={event.kind}
                  onChange={(kind) => set(fresh(kind as Requests.EventKind, event.at))}
                />
                {fields.map((field) => (
                  <Text
                    key={field}
                    label={FIELDS[field]?.[0] ?? field}
                    placeholder={FIELDS[field]?.[1]}
                    path={`${path}.${field}`}
                    value={event.fields[field] ?? ""}
                    onChange={(text) =>
                      set({ ...event, fields: { ...event.fields, [field]: text } })
                    }
                  />
                ))}
                {event.kind === "recover" && (
                  <Check
                    label="Empty it first"
                    value={!!event.flush}
                    onChange={(flush) => set({ ...event, flush })}
                  />
                )}
                {event.kind === "switch-client" && (
                  <ClientFields
                    prefix={`${path}.`}
                    profiles={profiles}
                    value={event.target ?? RING}
                    onChange={(target) => set({ ...event, target })}
                  />
                )}
                <button
                  type="button"
                  onClick={() => {
                    onChange(events.toSpliced(index, 1));
                    open(-1);
                  }}
                >
                  Delete this event
                </button>
              </div>
            ) : (
              <EventProblem path={path} />
            )}
          </div>
        );
      })}
      <button type="button" class="quiet" onClick={add}>
        + Add an event
      </button>
    </div>
  );
}

function EventProblem({ path }: { path: string }) {
  return <Problem failure={useFailure(path)} />;
}

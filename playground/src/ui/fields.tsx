// Form controls. One with a `path` shows the errors that name that field of the request.

import { type ComponentChildren, createContext } from "preact";
import { useContext, useId } from "preact/hooks";
import type { Failure } from "../engine/protocol";

export const Failures = createContext<(Failure | undefined)[]>([]);

interface Labelled {
  label: string;
  path?: string | string[];
  hint?: string;
}

interface Control<Value> extends Labelled {
  value: Value;
  onChange: (value: Value) => void;
}

interface Wiring {
  id: string;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

export function useFailure(path: string | string[] = []): Failure | undefined {
  const within = (field: string) =>
    [path]
      .flat()
      .some((name) =>
        `${field.replaceAll("[", ".[")}.`.startsWith(`${name.replaceAll("[", ".[")}.`),
      );
  return useContext(Failures).find((failure) => failure?.field && within(failure.field));
}

export function Problem({ failure }: { failure?: Failure }) {
  if (!failure) return null;
  return (
    <span class="problem">
      {failure.line !== null && `Line ${failure.line}: `}
      {failure.reason}
    </span>
  );
}

function Field(props: Labelled & { aside?: string; children: (to: Wiring) => ComponentChildren }) {
  const id = useId();
  const failure = useFailure(props.path);
  return (
    <div class="field">
      <div class="caption">
        <label for={id}>{props.label}</label>
        {props.aside && <b>{props.aside}</b>}
      </div>
      {props.children({ id, "aria-invalid": !!failure, "aria-describedby": `${id}-note` })}
      <small id={`${id}-note`}>{failure ? <Problem failure={failure} /> : props.hint}</small>
    </div>
  );
}

const VERBATIM = { spellcheck: false, autocomplete: "off", autocapitalize: "off" } as const;

export function Text(props: Control<string> & { placeholder?: string; rows?: number }) {
  const { value, placeholder, rows } = props;
  const onInput = (event: Event) => props.onChange((event.target as HTMLInputElement).value);
  const shared = { value, placeholder, onInput, ...VERBATIM };
  return (
    <Field {...props}>
      {(to) =>
        rows ? (
          <textarea {...to} {...shared} rows={rows} />
        ) : (
          <input {...to} {...shared} type="text" />
        )
      }
    </Field>
  );
}

/** A value, or a value and its label. */
export type Choice = string | readonly [string, string];

const labelled = (choice: Choice) => (typeof choice === "string" ? [choice, choice] : choice);

export function Select(props: Control<string> & { choices: readonly Choice[] }) {
  const choices = props.choices.map(labelled);
  if (!choices.some(([value]) => value === props.value)) choices.push(labelled(props.value));
  return (
    <Field {...props}>
      {(to) => (
        <select
          {...to}
          value={props.value}
          onChange={(event) => props.onChange(event.currentTarget.value)}
        >
          {choices.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

/** A slider over the given stops, which need not be evenly spaced. */
export function Slider(props: Control<number> & { stops: readonly number[] }) {
  const { stops, value } = props;
  return (
    <Field {...props} aside={value.toLocaleString("en")}>
      {(to) => (
        <input
          {...to}
          type="range"
          max={stops.length - 1}
          value={stops.findLastIndex((stop) => stop <= value)}
          aria-valuetext={String(value)}
          onInput={(event) => props.onChange(stops[event.currentTarget.valueAsNumber] ?? value)}
        />
      )}
    </Field>
  );
}

export function Check({ label, hint, path, value, onChange }: Control<boolean>) {
  return (
    <label class="check" title={hint}>
      <input
        type="checkbox"
        checked={value}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {label}
      <Problem failure={useFailure(path)} />
    </label>
  );
}

/** A row of buttons, of which one is pressed. */
export function Segments(props: Control<string> & { choices: readonly Choice[] }) {
  return (
    <fieldset class="segments" aria-label={props.label}>
      {props.choices.map(labelled).map(([value = "", label]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
}

/** Typed text as a request's value. What is not a number stays text, for memtwin to judge. */
export function typed<Value = number>(text: string): Value | undefined {
  if (text.trim() === "") return undefined;
  const number = Number(/^\d{1,3}(,\d{3})+$/.test(text) ? text.replaceAll(",", "") : text);
  return (Number.isFinite(number) ? number : text.trim()) as Value;
}

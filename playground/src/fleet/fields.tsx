import type { ClientOption, ClientProfile } from "memtwin-wasm";
import { useState } from "preact/hooks";
import { useTask } from "../engine/use-task";
import { Warnings } from "../report/Report";
import { Check, Failures, Select, Text, typed } from "../ui/fields";
import { Fold } from "../ui/layout";
import { type ClientState, type FleetState, fromDescription, type ServersState } from "./state";

/** The options that most often decide where keys go. The rest are folded away. */
const MAIN_OPTIONS = ["distribution", "strategy", "hash", "locator", "consistent", "ketama_points"];

export function useProfiles(): ClientProfile[] {
  return useTask("clients", {}).last?.value.report.clients ?? [];
}

interface Props<Value> {
  value: Value;
  onChange: (value: Value) => void;
  /** What comes before these fields' names in an error, such as `fleet.`. */
  prefix: string;
}

export function ClientFields(props: Props<ClientState> & { profiles: ClientProfile[] }) {
  const { value, onChange, prefix, profiles } = props;
  const profile = profiles.find(({ name }) => name === value.client);
  const control = ({ name, help, choices, default: usual }: ClientOption) => {
    const set = (given: unknown) => {
      const { [name]: _, ...others } = value.options;
      const isUsual = given === undefined || (given === usual && name !== "hash");
      onChange({ ...value, options: isUsual ? others : { ...others, [name]: given } });
    };
    const label = name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
    const shared = { label, path: [prefix + name, `${prefix}options.${name}`], onChange: set };
    const now = value.options[name] ?? usual;
    if (typeof usual === "boolean")
      return <Check key={name} {...shared} hint={help} value={!!now} />;
    if (name === "hash") {
      // The usual hash can depend on the distribution, so it is not named.
      const all = [["", "the client's default"] as const, ...choices];
      return (
        <Select
          key={name}
          {...shared}
          choices={all}
          value={`${value.options.hash ?? ""}`}
          onChange={(hash) => set(hash || undefined)}
        />
      );
    }
    if (choices.length > 0)
      return <Select key={name} {...shared} choices={choices} value={`${now}`} />;
    return (
      <Text
        key={name}
        {...shared}
        hint={help}
        placeholder={`${usual ?? ""}`}
        value={`${value.options[name] ?? ""}`}
        onChange={(text) => set(typeof usual === "number" ? typed(text) : text)}
      />
    );
  };
  const options = profile?.options ?? [];
  return (
    <>
      <Select
        label="Client"
        path={`${prefix}client`}
        hint={profile && `${profile.library} ${profile.version}`}
        choices={profiles.map(({ name }) => name)}
        value={value.client}
        onChange={(client) => onChange({ client, options: {} })}
      />
      {options.filter(({ name }) => MAIN_OPTIONS.includes(name)).map(control)}
      <Fold title="More options">
        {options.filter(({ name }) => !MAIN_OPTIONS.includes(name)).map(control)}
      </Fold>
    </>
  );
}

export function ServersField({ value, onChange, prefix }: Props<ServersState>) {
  return (
    <Text
      label="Server list"
      path={`${prefix}servers`}
      hint="host[:port[:weight]], one a line"
      rows={5}
      value={value.servers}
      onChange={(servers) => onChange({ named: value.named, servers })}
    />
  );
}

/** Pasted text stays out of the link, since a configuration can hold passwords. */
function ConfigField({ client, onChange }: { client: string; onChange: (to: FleetState) => void }) {
  const [text, setText] = useState("");
  const run = useTask("import", text.trim() ? { file: { text }, client } : undefined);
  const report = text.trim() && !run.failure ? run.last?.value.report : undefined;
  return (
    <Failures.Provider value={[run.failure && { ...run.failure, field: "file" }]}>
      <Text
        label="Configuration"
        path="file"
        hint="PHP, Django, twemproxy, mcrouter, nginx, ini, .env or postgresql.conf"
        rows={7}
        value={text}
        onChange={setText}
      />
      {report?.pools.map(
        ({ name, fleet }) =>
          fleet && (
            <button
              key={name}
              type="button"
              class="primary"
              onClick={() => onChange(fromDescription(fleet))}
            >
              Use {name}: {fleet.servers.length} × {fleet.client}
            </button>
          ),
      )}
      <Warnings warnings={report ? [...report.warnings, ...report.assumptions] : []} />
    </Failures.Provider>
  );
}

export function FleetFields(props: Props<FleetState> & { profiles: ClientProfile[] }) {
  const { value, onChange } = props;
  const change = (part: Partial<FleetState>) => onChange({ ...value, ...part });
  return (
    <>
      <ClientFields {...props} onChange={change} />
      <ServersField {...props} onChange={change} />
      <Fold title="Paste a configuration">
        <ConfigField client={value.client} onChange={onChange} />
      </Fold>
    </>
  );
}

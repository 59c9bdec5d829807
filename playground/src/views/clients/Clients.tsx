import type { Finding } from "memtwin-wasm";
import { useTask } from "../../engine/use-task";
import { ClientFields, ServersField, useProfiles } from "../../fleet/fields";
import {
  type ClientState,
  describe,
  exampleServers,
  optionWords,
  type ServersState,
} from "../../fleet/state";
import { plural } from "../../report/format";
import { Details, Headline, Listing, Warnings } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Text } from "../../ui/fields";
import { Card, Fold, Workbench } from "../../ui/layout";
import type { ViewProps } from "..";
import { Homes, Name, type Named, Pairs } from "./Agreement";
import { Decoder, decodeRequest, EXAMPLES, type StoredValue } from "./Decoder";
import "./clients.css";

/** Each is known by a letter. */
const MOST_CLIENTS = 26;

interface State {
  list: ServersState;
  clients: ClientState[];
  key: string;
  /** The two clients that the doctor looks at. */
  pair: number[];
  stored: StoredValue;
}

export const initial: State = {
  list: exampleServers(4),
  clients: [
    { client: "php-memcached", options: { distribution: "ketama-weighted" } },
    { client: "pylibmc", options: {} },
    { client: "pylibmc", options: { distribution: "ketama-weighted" } },
    { client: "twemproxy", options: { hash: "md5" } },
    { client: "php-memcache", options: {} },
    { client: "dalli", options: {} },
    { client: "python-memcached", options: {} },
  ],
  key: "user:49",
  pair: [0, 1],
  stored: EXAMPLES["A PHP array"],
};

function named(client: ClientState, index: number): Named {
  return {
    letter: String.fromCharCode(65 + index),
    client: client.client,
    options: optionWords(client),
  };
}

export function Page({ state, update }: ViewProps<State>) {
  const { list, clients, key, pair, stored } = state;
  const profiles = useProfiles();
  const fleets = clients.map((client) => describe(client, list));
  const surveyed = useTask("survey", { fleets, key }, { live: true });
  const chosen = fleets.filter((_, index) => pair.includes(index));
  const checked = useTask("doctor", surveyed.failure ? undefined : { fleet: chosen });
  const decoded = useTask("decode", decodeRequest(stored), { live: true });

  const survey = surveyed.last?.value;
  const names = surveyed.last?.input.fleets.map(({ client = "", servers: _, ...options }, index) =>
    named({ client, options }, index),
  );
  const absent = profiles
    .filter(({ name }) => !clients.some(({ client }) => client === name))
    .map(({ name }) => ({ client: name, options: {} }));
  const add = (more: ClientState[]) =>
    update({ clients: [...clients, ...more].slice(0, MOST_CLIENTS) });
  const isFull = clients.length >= MOST_CLIENTS;

  const settings = (
    <>
      <ServersField prefix="" value={list} onChange={(list) => update({ list })} />
      <div>
        {clients.map((client, index) => (
          <Fold key={index} title={<Name {...named(client, index)} />}>
            <ClientFields
              prefix={`fleet[${index}].`}
              profiles={profiles}
              value={client}
              onChange={(changed) => update({ clients: clients.with(index, changed) })}
            />
            <button
              type="button"
              disabled={clients.length <= 2}
              onClick={() => update({ clients: clients.toSpliced(index, 1), pair: initial.pair })}
            >
              Remove this client
            </button>
          </Fold>
        ))}
      </div>
      <div class="row">
        <button
          type="button"
          disabled={isFull}
          onClick={() => add([absent[0] ?? { client: "pylibmc", options: {} }])}
        >
          Add a client
        </button>
        <button type="button" disabled={isFull || absent.length === 0} onClick={() => add(absent)}>
          Add them all
        </button>
      </div>
    </>
  );

  const doctor = checked.last;
  const letters = names?.filter((_, index) => pair.includes(index)).map(({ letter }) => letter);
  return (
    <Workbench
      runs={[surveyed, checked, decoded]}
      summary={plural(clients.length, "client")}
      settings={settings}
    >
      <Card title="One key, every client">
        <Text label="Key" path="keys" value={key} onChange={(key) => update({ key })} />
        {survey && names && <Homes {...{ survey, names }} />}
      </Card>
      <Card title="Which pairs agree">
        {survey && names && (
          <Pairs {...{ survey, names, pair }} onPick={(pair) => update({ pair })} />
        )}
        <p class="soft">
          Two clients can share a cache only if they agree. Pick a cell to ask the doctor about that
          pair.
        </p>
      </Card>
      <Card
        title={`The doctor on ${letters?.join(" and ") ?? "a pair"}`}
        actions={<CopyRequest operation="doctor" request={doctor?.input} />}
      >
        {doctor && (
          <>
            <Headline view={doctor.value.view} />
            <Warnings warnings={doctor.value.view.warnings} />
            {doctor.value.report.findings.map((finding, index) => (
              <Diagnosis key={index} {...finding} />
            ))}
            <Details view={doctor.value.view} />
          </>
        )}
      </Card>
      <Decoder value={stored} onChange={(stored) => update({ stored })} run={decoded} />
    </Workbench>
  );
}

function Diagnosis({ severity, about, message, fix, code }: Finding) {
  const [advice, ...lines] = fix.split("\n");
  return (
    <div class={`finding stack ${severity}`}>
      <div class="row">
        <span class={`tag ${severity}`}>{severity}</span>
        <h3>{about.join(" and ")}</h3>
      </div>
      <p>{message}</p>
      <p>
        <b>Fix:</b> {advice}
      </p>
      {lines.length > 0 && <Listing label={`The fix for ${code}`} text={lines.join("\n")} />}
    </div>
  );
}

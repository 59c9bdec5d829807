import type { Requests } from "memtwin-wasm";
import type { Run } from "../../engine/use-task";
import { Summary, Tables } from "../../report/Report";
import { CopyRequest } from "../../ui/CopyAs";
import { Select, Text, typed } from "../../ui/fields";
import { Card } from "../../ui/layout";

export interface StoredValue {
  flags: string;
  bytes: string;
  spelling: string;
}

export const EXAMPLES = {
  "A PHP array": { flags: "1", bytes: 'a:1:{s:4:"name";s:3:"Ann";}', spelling: "text" },
  "A Python pickle": { flags: "1", bytes: "80025d7100284b014b02652e", spelling: "hex" },
  "A Ruby string": { flags: "1", bytes: "0408492208416e6e063a064554", spelling: "hex" },
  "A Java integer": { flags: "512", bytes: "2a", spelling: "hex" },
} satisfies Record<string, StoredValue>;

export function decodeRequest({ flags, bytes, spelling }: StoredValue): Requests.DecodeRequest {
  const hex = (byte: number) => byte.toString(16).padStart(2, "0");
  const data =
    spelling === "text"
      ? { hex: Array.from(new TextEncoder().encode(bytes), hex).join("") }
      : { [spelling]: bytes };
  return { flags: typed(flags), ...data };
}

interface Props {
  value: StoredValue;
  onChange: (value: StoredValue) => void;
  run: Run<"decode">;
}

export function Decoder({ value, onChange, run }: Props) {
  const bind = (name: keyof StoredValue) => ({
    value: value[name],
    onChange: (text: string) => onChange({ ...value, [name]: text }),
  });
  const view = run.last?.value.view;
  return (
    <Card
      title="Decode a stored value"
      actions={<CopyRequest operation="decode" request={run.last?.input} />}
    >
      <div class="decoder">
        <Text label="Flags" path="flags" {...bind("flags")} />
        <Select label="Written as" choices={["text", "hex", "base64"]} {...bind("spelling")} />
        <Text label="Bytes" path={["hex", "base64", "data"]} {...bind("bytes")} />
      </div>
      <div class="row">
        <span class="soft">Try</span>
        {Object.entries(EXAMPLES).map(([name, example]) => (
          <button key={name} type="button" onClick={() => onChange(example)}>
            {name}
          </button>
        ))}
      </div>
      {view && <Summary view={view} />}
      {view && <Tables view={view} />}
    </Card>
  );
}

// A request, spelled for each of memtwin's hosts.

import { stringify } from "smol-toml";

/** Code by the name of its language. */
export type Spellings = Record<string, string>;

const LINE_WIDTH = 88;

interface Syntax {
  indent: string;
  name: (name: string) => string;
  scalar: (value: unknown) => string;
}

const PYTHON: Syntax = {
  indent: "    ",
  name: JSON.stringify,
  scalar: (value) => (value === true ? "True" : value === false ? "False" : JSON.stringify(value)),
};

const JAVASCRIPT: Syntax = {
  indent: "  ",
  name: (name) => (/^[a-z_]+$/.test(name) ? name : JSON.stringify(name)),
  scalar: JSON.stringify,
};

function literal(value: unknown, syntax: Syntax, margin = ""): string {
  if (typeof value !== "object" || value === null) return syntax.scalar(value);
  const inner = margin + syntax.indent;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const parts = Object.entries(value).map(
    ([name, part]) => (open === "{" ? `${syntax.name(name)}: ` : "") + literal(part, syntax, inner),
  );
  const line = `${open}${parts.join(", ")}${close}`;
  if (inner.length + line.length < LINE_WIDTH && !line.includes("\n")) return line;
  return `${open}\n${parts.map((part) => `${inner}${part},\n`).join("")}${margin}${close}`;
}

function shellWord(word: string): string {
  return /^[\w.,:/=+@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function flags([name, value]: [string, unknown]): string[] {
  // Several fleets or keys are one flag each.
  const values = name === "fleet" || name === "keys" ? [value].flat() : [value];
  const flag = name === "keys" ? "key" : name.replaceAll("_", "-");
  return values.map((one) => {
    const word = typeof one === "string" ? one : JSON.stringify(one);
    const joint = typeof one === "boolean" || word.startsWith("-") ? "=" : " ";
    return `--${flag}${joint}${shellWord(word)}`;
  });
}

/** A dropped file is spelled as its name, so the code runs in that file's folder. */
export function spell(operation: string, given: object): Spellings {
  const plain = (_: string, value: unknown) =>
    value instanceof File ? value.name : (value ?? undefined);
  const request: object = JSON.parse(JSON.stringify(given, plain));
  const fields = Object.entries(request);
  const command = `memtwin ${operation.replace("_", " ")}`;
  const camelCase = operation.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const keywords = fields.map(
    ([name, value]) => `    ${name}=${literal(value, PYTHON, "    ")},\n`,
  );
  return {
    Python: `import memtwin as mt\n\nreport = mt.${operation}(\n${keywords.join("")})\nprint(report)\n`,
    Node: `import * as mt from "memtwin";\n\nconst report = await mt.${camelCase}(${literal(request, JAVASCRIPT)});\nconsole.log(String(report));\n`,
    "Command line": `${[command, ...fields.flatMap(flags)].join(" \\\n  ")}\n`,
    "Scenario file": `# Save as scenario.toml and run: ${command} --request scenario.toml\n\n${stringify(request)}`,
  };
}

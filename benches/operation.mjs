// Times the last of some calls of an operation: node operation.mjs HOST OPERATION REQUEST CALLS

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { load, printTimed } from "./hosts.mjs";

const [host, operation, text, calls] = process.argv.slice(2);
const memtwin = await load(host);
const request = JSON.parse(text);
if (host === "wasm") {
  for (const field of ["trace", "keys"].filter((name) => typeof request[name] === "string")) {
    request[field] = new File([readFileSync(request[field])], basename(request[field]));
  }
}
const name = operation
  .replace("import", "import_fleet")
  .replace(/_(.)/g, (_, next) => next.toUpperCase());
for (let call = 1; call < calls; call++) await memtwin[name](request);
await printTimed(() => memtwin[name](request));

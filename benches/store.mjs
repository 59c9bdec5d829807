// Times gets or sets in JavaScript: node store.mjs node|ADDRESS get|set COUNT

import memjs from "memjs";
import { load, printTimed } from "./hosts.mjs";

const [target, work, count] = process.argv.slice(2);
const keys = Array.from({ length: 1000 }, (_, number) => `${number}`.padStart(20, "k"));
const value = Buffer.alloc(100, "v");

// Each gives the bytes read or written per call, and does as many calls as it is told.
async function inProcess() {
  const store = new (await load(target)).Store();
  return (work, calls) => {
    let bytes = 0;
    for (let call = 0; call < calls; call++) {
      const key = keys[call % keys.length];
      bytes += work === "get" ? store.get(key).length : store.set(key, value) * value.length;
    }
    return bytes / calls;
  };
}

function overTcp() {
  const client = memjs.Client.create(target, { timeout: 30 });
  return async (work, calls) => {
    let bytes = 0;
    for (let call = 0; call < calls; call++) {
      const key = keys[call % keys.length];
      bytes +=
        work === "get"
          ? (await client.get(key)).value.length
          : (await client.set(key, value, {})) * value.length;
    }
    return bytes / calls;
  };
}

const run = target.includes(":") ? overTcp() : await inProcess();
await run("set", keys.length);
// The first run gives the compiler time to settle, for the peer as for us.
await run(work, count / 2);
await printTimed(() => run(work, Number(count)));
process.exit();

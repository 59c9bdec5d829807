// Times placement in JavaScript: node place.mjs node|wasm|hashring WORK KEYS SERVERS DISTRIBUTION

import { readFileSync } from "node:fs";
import HashRing from "hashring";
import { load, printTimed } from "./hosts.mjs";

const [host, work, path, list, distribution] = process.argv.slice(2);
const data = readFileSync(path);
const keys = JSON.parse(JSON.stringify(data.toString().trimEnd().split("\n")));
const servers = list.split(",").map((server) => `${server}:11211`);

async function contestant() {
  if (host === "hashring") {
    const build = () => new HashRing(servers, "md5", { "default port": 11211 });
    const ring = build();
    const indexOf = new Map(servers.map((server, index) => [server, index]));
    const each = () => keys.map((key) => ring.get(key));
    const indexes = (found) => found.map((server) => indexOf.get(server));
    return { build, one: each, many: each, indexes };
  }
  const { Fleet } = await load(host);
  const options = distribution
    ? { client: "libmemcached", distribution }
    : { client: "node-memcached" };
  const build = () => new Fleet({ servers, ...options });
  const fleet = build();
  const offsets = Uint32Array.from({ length: keys.length + 1 }, (_, key) => key * keys[0].length);
  const packed = { data: Buffer.from(keys.join("")), offsets };
  return {
    build,
    one: () => keys.map((key) => fleet.locate(key)),
    many: () => fleet.locateMany(keys),
    packed: () => fleet.locateMany(packed),
    indexes: (found) =>
      work === "one" ? found.map((server) => fleet.servers.indexOf(server)) : Array.from(found),
  };
}

const { indexes, [work]: run } = await contestant();
// The first runs give the compiler time to settle, for the peer as for us.
for (let round = 0; round < (work === "build" ? 5 : 1); round++) run();
await printTimed(() => {
  const found = run();
  return { toJSON: () => (work === "build" ? null : indexes(found)) };
});

// The cases and recorded placements that every host must reproduce.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { HOSTS } from "./hosts.mjs";

const TESTS = new URL("../../../tests/", import.meta.url);
const read = (path) => JSON.parse(readFileSync(new URL(path, TESTS), "utf8"));
const list = (folder) => readdirSync(new URL(folder, TESTS));
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const at = (document, pointer) =>
  pointer
    .split("/")
    .slice(1)
    .reduce((value, name) => value[name.replaceAll("~1", "/")], document);

for (const { name, operation, request, expect, error } of list("cases/").flatMap((file) =>
  read(`cases/${file}`),
)) {
  test(name, async () => {
    const reports = [];
    for (const [, memtwin] of HOSTS) {
      const running = memtwin[camelCase(operation.replace("import", "import_fleet"))](request);
      if (error) {
        await assert.rejects(running, { name: "MemtwinError", ...error });
        continue;
      }
      const report = await running;
      for (const [pointer, value] of Object.entries(expect))
        assert.deepEqual(at(report, pointer), value, pointer);
      reports.push(report);
    }
    assert.deepEqual(reports[0], reports[1]);
  });
}

for (const [host, { Fleet }] of HOSTS) {
  test(`${host} reproduces the recorded placements`, () => {
    let checked = 0;
    for (const file of list("placement/vectors/").filter((name) => !name.startsWith("keys"))) {
      const vectors = read(`placement/vectors/${file}`);
      const keys = read(`placement/vectors/${vectors.keys}`);
      for (const { options, servers, owners } of vectors.cases) {
        const fleet = new Fleet({ servers, client: vectors.profile, ...options });
        fleet.locateMany(keys).forEach((owner, index) => {
          if (owners[index] === null) return;
          assert.equal(owner, owners[index], file);
          assert.equal(fleet.locate(keys[index]), fleet.servers[owner] ?? null, file);
          checked++;
        });
      }
    }
    assert.equal(checked, 237_557);
  });
}

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import { HOSTS } from "./hosts.mjs";

const KEYS = Array.from({ length: 5000 }, (_, number) => `ключ:${number}`);
const TRACE = "a\nb\na\nc\nb\n";

for (const [host, memtwin] of HOSTS) {
  describe(host, () => {
    const fleet = new memtwin.Fleet({ servers: "a b c", client: "dalli" });
    const singly = (keys) =>
      Int32Array.from(keys, (key) => fleet.servers.indexOf(fleet.locate(key)));

    test("every kind of list gives the same owners", async () => {
      const buffers = KEYS.map((key) => Buffer.from(key));
      const offsets = new Uint32Array(KEYS.length + 1);
      for (const [index, key] of buffers.entries())
        offsets[index + 1] = offsets[index] + key.length;
      const packed = { data: Buffer.concat(buffers), offsets };
      const expected = singly(KEYS);
      for (const keys of [
        KEYS,
        new Set(KEYS),
        buffers,
        packed,
        Buffer.from(`${KEYS.join("\r\n")}\n`),
        Buffer.from(`\ufeff${KEYS.join("\n \n\n\ufeff")}`),
      ]) {
        assert.deepEqual(fleet.locateMany(keys), expected);
        const { servers } = await memtwin.spread({ fleet, keys });
        assert.equal(servers[1].keys, expected.filter((owner) => owner === 1).length);
      }
    });

    test("a key may hold a line feed, or be empty", () => {
      for (const keys of [["a\nb", "c"], [""], []])
        assert.deepEqual(fleet.locateMany(keys), singly(keys));
    });

    test("bad keys are named", () => {
      assert.throws(() => fleet.locateMany(["a", null]), { field: "keys[1]" });
      assert.throws(() => fleet.locateMany(Uint8Array.of(0xff, 0xfe)), { field: "keys" });
      const packed = { data: new Uint8Array(2), offsets: Uint32Array.of(0, 3) };
      assert.throws(() => fleet.locateMany(packed), memtwin.Error);
    });

    test("a trace may be bytes, a blob or a stream", async () => {
      for (const trace of [
        Buffer.from(TRACE),
        new Blob([TRACE]),
        new Blob([TRACE]).stream(),
        Readable.from([...TRACE]),
      ]) {
        assert.equal((await memtwin.replay({ trace, format: "keys", items: 2 })).misses, 4);
      }
    });

    test("a stream that fails gives no report", async () => {
      async function* trace() {
        yield TRACE;
        throw new Error("the disk went away");
      }
      await assert.rejects(memtwin.replay({ trace: trace(), format: "keys" }), /went away/);
    });

    test("a long run reports progress, lets timers fire and stops on an abort", async () => {
      const controller = new AbortController();
      const onProgress = ({ done }) => done > 0 && setTimeout(() => controller.abort());
      const running = memtwin.replay(
        { requests: 1e11, items: 1000 },
        { signal: controller.signal, onProgress },
      );
      await assert.rejects(running, { name: "AbortError" });
    });
  });
}

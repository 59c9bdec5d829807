import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { describe, test } from "node:test";
import memjs from "memjs";
import { HOSTS } from "./hosts.mjs";

const text = (bytes) => bytes && Buffer.from(bytes).toString();

for (const [host, { Store, Parser }] of HOSTS) {
  describe(`${host} store`, () => {
    test("has the usual client methods", () => {
      const store = new Store();
      assert.deepEqual(
        [store.replace("k", "a"), store.add("k", "é", { flags: 7 }), store.add("k", "b")],
        [false, true, false],
      );
      assert.ok(store.append("k", ">") && store.prepend(Buffer.from("k"), "<"));
      const { value, flags, cas } = store.gets("k");
      assert.deepEqual([text(value), flags], ["<é>", 7]);
      assert.deepEqual(
        [store.cas("k", 9, cas), store.cas("k", 8, cas), store.cas("no", 8, 1)],
        [true, false, null],
      );
      assert.deepEqual([store.incr("k"), store.decr("k", 99), store.incr("no")], [10, 0, null]);
      assert.deepEqual([store.incr("k", 2n ** 64n - 1n), store.incr("k", 2)], [2n ** 64n - 1n, 1]);
      assert.deepEqual(
        [store.delete("k"), store.delete("k"), store.gets("k")],
        [true, false, null],
      );
    });

    test("returns values of any size, each in bytes of its own", () => {
      const store = new Store();
      const values = new Map(
        [0, 1, 4096, 4097, 600_000].map((size) => [size, `${size}`.repeat(size).slice(0, size)]),
      );
      for (const [key, value] of values) store.set(key, value);
      const hits = store.getMany([...values.keys(), "absent"]);
      assert.deepEqual(new Map([...hits].map(([key, value]) => [key, text(value)])), values);
      store.flushAll();
      assert.equal(store.getMany(values.keys()).size, 0);
    });

    test("has a clock that moves only when told", () => {
      const store = new Store({ time: new Date("2030-01-01T00:00Z") });
      const ttls = { minute: 60, date: { ttl: store.time + 3600 }, touched: 1, past: -1 };
      for (const [key, ttl] of Object.entries(ttls)) store.set(key, "", ttl);
      assert.ok(store.touch("touched", 7200));
      const held = [59.5, 0.5, "59 min", "1h"].map((step) => {
        store.advance(step);
        return store.getMany(Object.keys(ttls)).size;
      });
      assert.deepEqual(held, [3, 2, 1, 0]);
    });

    test("fills as the real server does", () => {
      const store = new Store({ memory: "32MiB" });
      for (let number = 0; number <= 87_360; number++)
        store.set(`${number}`.padStart(20, "0"), new Uint8Array(300));
      assert.deepEqual([store.stats().curr_items, store.stats().evictions], [87_360, 1]);
      assert.equal(store.stats("slabs")["7:chunk_size"], 384);
    });

    test("names the field of bad input", () => {
      const store = new Store();
      for (const [field, action] of [
        ["key", () => store.get("é".repeat(126))],
        ["key", () => store.get(null)],
        ["keys", () => store.getMany("key")],
        ["value", () => store.set("k", {})],
        ["value", () => store.set("k", new Uint8Array(1 << 20))],
        ["ttl", () => store.set("k", "", 0.5)],
        ["flags", () => store.set("k", "", { flags: -1 })],
        ["delta", () => store.incr("k", -1)],
        ["seconds", () => store.advance(Number.NaN)],
        ["group", () => store.stats("slab")],
        ["memory", () => new Store({ memory: 64 })],
        ["clock", () => new Store({ clock: "stopped" })],
        ["side", () => new Parser({ side: "both" })],
      ]) {
        assert.throws(action, { name: "MemtwinError", field });
      }
    });

    test("takes raw bytes", () => {
      const store = new Store();
      const connection = store.connect();
      assert.equal(text(connection.feed("set k 0 0 2\r\nh")), "");
      assert.equal(text(connection.feed(Buffer.from("i\r\nquit\r\n"))), "STORED\r\n");
      assert.deepEqual([connection.closed, text(store.get("k"))], [true, "hi"]);
    });

    test("has a parser that gives bytes back", () => {
      const [stream, parser] = [
        Buffer.from("set \xffk 1 2 3\r\n\x00\r\xfe\r\nmg", "latin1"),
        new Parser(),
      ];
      const [{ keys, value, ttl }, more] = [...stream].flatMap((byte) =>
        parser.feed(Uint8Array.of(byte)),
      );
      assert.deepEqual(
        [[...keys[0]], [...value], ttl, more],
        [[255, 107], [0, 13, 254], 2, undefined],
      );
      assert.throws(() => parser.finish(), { code: "truncated_input" });
    });
  });
}

describe("serve", () => {
  const { serve } = Object.fromEntries(HOSTS).node;

  test("works with memjs", async (t) => {
    const server = await serve({ clock: "frozen" });
    const client = memjs.Client.create(server.address, { timeout: 30 });
    t.after(() => server.stop(client.close()));
    assert.ok(await client.set("k", "v", { expires: 60 }));
    assert.deepEqual(
      [await client.add("k", "w", {}), await client.append("k", "!")],
      [false, true],
    );
    assert.deepEqual(
      [text((await client.get("k")).value), text(server.store.get("k"))],
      ["v!", "v!"],
    );
    server.store.set("n", 41);
    assert.equal((await client.increment("n", 1, {})).value, 42);
    server.store.advance(60);
    assert.deepEqual([(await client.get("k")).value, await client.delete("n")], [null, true]);
  });

  test("stops and restarts at the same address", async (t) => {
    const server = await serve();
    t.after(() => server.stop());
    const ask = async () => {
      const socket = connect(server.port, server.host).end("mg k\r\n");
      return text((await once(socket, "data"))[0]);
    };
    server.store.set("k", "v");
    await assert.rejects(serve({ port: server.port }), { code: "io" });
    await server.stop();
    await assert.rejects(ask(), { code: "ECONNREFUSED" });
    await server.restart({ keep: true });
    assert.equal(await ask(), "HD\r\n");
    await server.restart();
    assert.deepEqual([await ask(), server.running], ["EN\r\n", true]);
  });
});

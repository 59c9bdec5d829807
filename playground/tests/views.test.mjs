// Each view, driven as a user would, against the command line's figures.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import {
  browserTest,
  button,
  card,
  copyLink,
  download,
  field,
  fill,
  headline,
  includes,
  inRepository,
  memtwin,
  press,
  report,
  scratch,
  settled,
} from "./support.mjs";

const hosts = (count) => Array.from({ length: count }, (_, at) => `cache-${at + 1}`).join();
const KETAMA = "--client php-memcached --distribution ketama-weighted";
const percent = (share) => `${(share * 100).toFixed(1)}%`;

browserTest("the ring adds, removes, reweights and fails servers", async (open) => {
  const page = await open("");
  const matches = async (after) => {
    const words = `reshard --before ${hosts(4)} --after ${after} ${KETAMA}`;
    includes(memtwin(words), await headline(page));
    const { keys, servers } = report(words);
    const first = await page.locator(".shares").first().textContent();
    assert.equal(
      first,
      `${percent(servers[0].before / keys)} → ${percent(servers[0].after / keys)}`,
    );
    assert.notEqual(await page.getByTestId("moved-arcs").getAttribute("d"), "");
  };
  await matches(hosts(5));
  await fill(page, "Servers to add", "0");
  assert.equal(await headline(page), "No key moves.");
  assert.equal(await page.getByTestId("moved-arcs").getAttribute("d"), "");
  await press(page, "Remove cache-2");
  await matches("cache-1,cache-3,cache-4");
  await fill(page, "weight of cache-3", "3");
  await matches("cache-1,cache-3:11211:3,cache-4");
  await press(page, "Fail cache-4");
  await matches('{"servers":["cache-1","cache-3:11211:3",{"host":"cache-4","down":true}]}');
});

browserTest(
  "each kind of client has its own picture, and a key is followed through it",
  async (open) => {
    const page = await open("");
    await fill(page, "Key", "session:7");
    for (const [scheme, kind, client] of [
      ["Ring", "ring", KETAMA],
      ["Modulo", "modulo", "--client php-memcached"],
      ["Buckets", "slots", "--client php-memcache"],
      ["Slots", "slots", "--client redis-cluster"],
      ["Rendezvous", "rendezvous", "--client pymemcache"],
    ]) {
      await press(page, scheme);
      assert.equal(await page.getByTestId("ring").getAttribute("data-kind"), kind);
      includes(
        memtwin(`reshard --before ${hosts(4)} --after ${hosts(5)} ${client}`),
        await headline(page),
      );
      const [{ hash, point, bucket, server }] = report(
        `locate session:7 --servers ${hosts(5)} ${client} --explain`,
      ).keys;
      const numbers = [hash, point, bucket]
        .filter((step) => step !== null)
        .map((step) => step.toLocaleString("en"));
      const steps = await page
        .getByTestId("key-after")
        .locator("li > :last-child")
        .allTextContents();
      assert.deepEqual(steps.slice(1), [...numbers, ` ${server.split(":")[0]}`]);
    }
  },
);

browserTest("a thousand servers make a small page", async (open) => {
  const page = await open("");
  await field(page, "Client").selectOption("dalli");
  await field(page, "Servers").press("End");
  await settled(page);
  assert.equal(await page.getByTestId("ring").getAttribute("data-servers"), "1001");
  includes(
    memtwin(`reshard --before ${hosts(1000)} --after ${hosts(1001)} --client dalli`),
    await headline(page),
  );
  assert((await page.locator("main *").count()) < 600);
  await fill(page, "Find a server", "cache-777");
  await press(page, "Remove cache-777");
  includes(await page.getByTestId("ring").textContent(), "cache-777");
});

browserTest("a pasted configuration keeps its client, options and names", async (open) => {
  const config =
    "alpha:\n  listen: 127.0.0.1:22121\n  hash: murmur\n  distribution: ketama\n  servers:\n   - 10.0.0.1:11211:1 one\n   - 10.0.0.2:11211:2 two\n";
  const file = join(scratch, "nutcracker.yml");
  writeFileSync(file, config);
  const page = await open("");
  await page.getByText("Paste a configuration").click();
  await fill(page, "Configuration", config);
  await press(page, "Use alpha: 2 × twemproxy");
  const [{ point, server }] = report(`locate user:49 --fleet ${file} --explain`).keys;
  const path = await page.getByTestId("key-before").textContent();
  includes(path, point.toLocaleString("en"));
  includes(path, server.split(" ")[0]);
  assert.doesNotMatch(await page.locator(".shares").first().textContent(), /^0%/);
});

browserTest("clients are compared, diagnosed and decoded", async (open) => {
  const page = await open("#clients");
  const servers = hosts(4);
  const { differing_share } = report(
    `compare --a ${servers} --b ${servers} --a-client php-memcache --b-client dalli`,
  );
  await press(page, `E and F: ${percent(differing_share)}`);
  assert(await button(page, "A and C: agree").isVisible());
  const fleet = (client) => `--fleet {"servers":"${servers}","client":"${client}"}`;
  const { findings } = report(`doctor ${fleet("php-memcache")} ${fleet("dalli")}`);
  assert(findings.length > 0);
  const shown = await card(page, "The doctor on E and F").textContent();
  for (const { message, fix } of findings) {
    for (const words of [message, ...fix.split("\n").filter(Boolean)]) includes(shown, words);
  }

  await fill(page, "Key", "cart:9");
  const [{ server }] = report(`locate cart:9 --servers ${servers} --client dalli`).keys;
  includes(await page.locator(".homes li", { hasText: "dalli" }).textContent(), server);

  await press(page, "A Java integer");
  const decoder = card(page, "Decode a stored value");
  includes(memtwin("decode --flags 512 --hex 2a"), await headline(decoder));
  includes(await decoder.locator("dl").textContent(), "42");
});

async function checkCapacity(page, traffic, goal) {
  const size = `size ${traffic} --hit-ratio ${goal}`;
  includes(memtwin(`curve ${traffic}`), await headline(card(page, "Hit ratio against memory")));
  includes(memtwin(size), await headline(card(page, "The size needed")));
  const replay = `replay ${traffic} --memory ${report(size).memory_mib}MiB`;
  includes(memtwin(replay), await headline(card(page, "Slab classes")));
}

async function drop(page, path) {
  const dataTransfer = await page.evaluateHandle(
    ([name, base64]) => {
      const transfer = new DataTransfer();
      transfer.items.add(
        new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name),
      );
      return transfer;
    },
    [basename(path), readFileSync(path, "base64")],
  );
  await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
  await settled(page);
}

browserTest("capacity follows a workload and a dropped trace", async (open) => {
  const page = await open("#capacity");
  await field(page, "Hit ratio wanted").fill("0.5");
  await fill(page, "Requests", "100000");
  await checkCapacity(
    page,
    '--workload {"keys":50000,"alpha":0.9,"value_size":{"median":"4KiB","sigma":0.4}} --requests 100000',
    0.5,
  );

  const trace = join(scratch, "requests.csv.gz");
  const rows = Array.from({ length: 50_000 }, (_, at) => `k${(at * at) % 9973},${500 + (at % 3)}`);
  writeFileSync(trace, gzipSync(`key,size\n${rows.join("\n")}\n`));
  await drop(page, trace);
  await checkCapacity(page, `--trace ${trace}`, 0.5);
  includes(
    await (await open(await copyLink(page))).locator(".note").textContent(),
    "requests.csv.gz",
  );

  writeFileSync(trace, readFileSync(trace).subarray(0, 2000));
  await drop(page, trace);
  assert(await page.locator(".drop .problem").isVisible());
});

const REAL_TRACE = inRepository("../shared/traces/web07.trace.xz");

browserTest(
  "capacity reads a real trace",
  async (open) => {
    const page = await open("#capacity");
    await page.locator("input[type=file]").setInputFiles(REAL_TRACE);
    await fill(page, "Hit ratio wanted", "0.7");
    await checkCapacity(page, `--trace ${REAL_TRACE}`, 0.7);
  },
  REAL_TRACE,
);

browserTest("a long run shows progress, and can be cancelled", async (open) => {
  const page = await open("#capacity");
  const before = await headline(card(page, "Hit ratio against memory"));
  await field(page, "Requests").fill("2000000000");
  await page.locator(".status", { hasText: /\d requests/ }).waitFor();
  await press(page, "Cancel");
  assert(await button(page, "Run again").isVisible());
  assert.equal(await headline(card(page, "Hit ratio against memory")), before);
  await fill(page, "Requests", "20000");
  assert.notEqual(await headline(card(page, "Hit ratio against memory")), before);
});

browserTest("a migration follows its timeline, with strategies overlaid", async (open) => {
  const page = await open("#migration");
  await button(page, "Lose a server").click();
  await field(page, "Time of Fail cache-2").press("ArrowRight");
  await settled(page);
  const rows = (await download(page, "Download Totals as CSV")).trim().split("\r\n").slice(1);
  const expected = [
    ["All at once", ""],
    ["Spare pool", ",strategy=spare-pool"],
  ].map(([name, strategy]) => {
    const { peak_database_reads, seconds_over_limit, extra_misses, stale_reads } = report(
      `migrate --servers ${hosts(4)} --client php-memcache --memory 64MiB --database-limit 230/s --warmup 10min --duration 4min ` +
        "--workload keys=30000,alpha=0.9,rate=1500/s,writes=0.02,ttl=2min " +
        `--events at=45s,kind=fail,servers=cache-2,detection=10s${strategy} --events at=150s,kind=recover,servers=cache-2`,
    );
    assert(stale_reads > 0);
    return [name, peak_database_reads, seconds_over_limit, extra_misses, stale_reads].join();
  });
  assert.deepEqual(rows, expected);

  await press(page, "+ Add an event");
  includes(await card(page, "Strategies side by side").textContent(), "restart");
  await fill(page, "Servers", "cache-9");
  assert.equal(await field(page, "Servers").getAttribute("aria-invalid"), "true");
});

browserTest("sync steps through a bad schedule, and the fix passes", async (open) => {
  const page = await open("#sync");
  includes(memtwin("sync check cache-aside"), await headline(page));
  const [{ steps, fix }] = report("sync check cache-aside").anomalies;
  await press(page, "Go to step 0");
  for (const { words, rows, diverged } of steps) {
    await press(page, "Next →");
    includes(await page.locator(".narration").textContent(), words);
    const versus = await page.getByTestId("versus").textContent();
    includes(versus, `num=${rows[1].num}`);
    includes(versus, diverged[1] ?? "consistent");
  }
  await press(page, `Switch to ${fix.preset}`);
  assert.match(await page.getByTestId("verdict").textContent(), /^Passes/);

  await press(page, "Back to cache-aside");
  const text = await field(page, "Edit it").inputValue();
  await fill(page, "Edit it", text.replace('"select", "set"', '"select"'));
  assert.match(await page.getByTestId("verdict").textContent(), /^Passes/);
  await fill(page, "Edit it", text.replace('"commit"', '"comit"'));
  assert.match(await page.locator(".design .problem").textContent(), /^Line \d+: .*comit/);
});

browserTest("the console's items expire and its slabs fill", async (open) => {
  const page = await open("#console");
  const send = async (line) => {
    await field(page, "Command").fill(line);
    await field(page, "Command").press("Enter");
    await settled(page);
    return await page.locator(".reply").last().textContent();
  };
  const figure = (name) => page.locator("dl div", { hasText: name }).locator("dd").textContent();
  await send("set tea 3 10 4");
  assert.equal(await send("mint"), "STORED\n");
  assert.equal(await send("get tea"), "VALUE tea 3 4\nmint\nEND\n");
  await press(page, "+10 s");
  includes(await page.getByRole("row", { name: "tea" }).textContent(), "expired");
  assert.equal(await send("get tea"), "END\n");

  assert.equal(await figure("Evictions"), "0");
  await field(page, "How many").press("End");
  await press(page, "Fill");
  assert.equal(await figure("Pages taken"), "8 of 8");
  includes(await send("stats"), `STAT evictions ${(await figure("Evictions")).replace(",", "")}\n`);
  assert.notEqual(await figure("Evictions"), "0");
});

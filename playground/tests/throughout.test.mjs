// What holds in every view: links, copied code, downloads, errors, access and weight.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import {
  browserTest,
  button,
  card,
  copyAs,
  copyLink,
  download,
  field,
  fill,
  headline,
  includes,
  inRepository,
  MEMTWIN,
  PHONE,
  PYTHON,
  press,
  run,
  scratch,
  settled,
  VIEWS,
} from "./support.mjs";

const CHANGES = {
  ring: ["Server list", "a:11211:2\nb\nc:11212"],
  clients: ["Server list", "a\nb\nc"],
  capacity: ["Requests", "50000"],
  migration: ["Request rate", "500/s"],
  sync: ["Step", "3"],
  console: ["Memory", "4MiB"],
};

const CODE_CARDS = {
  ring: ["Load per server"],
  clients: ["The doctor on", "Decode a stored value"],
  capacity: ["Hit ratio against memory", "The size needed", "Slab classes"],
  migration: ["One strategy in full"],
  sync: ["Verdict"],
  console: [],
};

const shell = (code) =>
  run("sh", ["-c", code], {
    cwd: scratch,
    env: { ...process.env, PATH: `${dirname(MEMTWIN)}:${process.env.PATH}` },
  });

const RUNNERS = {
  Python: (code) => run(PYTHON, ["-c", code]),
  Node: (code) =>
    run(process.execPath, ["--input-type=module", "-e", code], { cwd: inRepository("") }),
  "Command line": shell,
  "Scenario file": (code) => {
    writeFileSync(join(scratch, "scenario.toml"), code);
    return shell(code.match(/run: (.*)/)[1]);
  },
};

const results = (page) => page.locator(".results").innerText();

async function violations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}

for (const view of VIEWS) {
  browserTest(`${view}: a link and the copied code give the same result`, async (open) => {
    const page = await open(`#${view}`);
    const usual = await results(page);
    await fill(page, ...CHANGES[view]);
    const changed = await results(page);
    assert.notEqual(changed, usual);
    const link = await copyLink(page);
    await page.waitForURL(link);
    assert.equal(await results(await open(link)), changed);

    await page.bringToFront();
    for (const title of CODE_CARDS[view]) {
      for (const [language, runner] of Object.entries(RUNNERS)) {
        includes(
          runner(await copyAs(page, title, language)),
          await headline(view === "ring" ? page : card(page, title)),
        );
      }
    }
  });

  browserTest(
    `${view}: axe finds nothing serious, and a phone needs no sideways scrolling`,
    async (open) => {
      const page = await open(`#${view}`);
      for (const fold of await page.locator("summary").elementHandles()) await fold.click();
      assert.deepEqual(await violations(page), []);
      const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const light = await paper();
      await button(page, "Use the dark theme").click();
      assert.notEqual(await paper(), light);
      await page.setViewportSize(PHONE.viewport);
      await page.getByRole("button", { name: "Settings" }).click();
      assert.deepEqual(await violations(page), []);
      assert.equal(
        await page.evaluate(() => document.documentElement.scrollWidth),
        PHONE.viewport.width,
      );
    },
  );
}

browserTest("the console's copied code prints its replies", async (open) => {
  const page = await open("#console");
  await press(page, "+60 s");
  await press(page, "get greeting");
  for (const language of ["Python", "Node"]) {
    const printed = RUNNERS[language](await copyAs(page, "Commands", language));
    assert.equal(printed, "STORED STORED 8 VALUE greeting 0 5 hello END END ");
  }
});

browserTest("the first view needs under 1 MB compressed", async (open) => {
  const page = await open("");
  const files = [...new Set(page.requests)].map(
    (url) => url.split("/some/path/")[1] || "index.html",
  );
  assert(files.some((file) => file.endsWith(".wasm")));
  const sizes = files.map(
    (file) => gzipSync(readFileSync(inRepository(`playground/dist/${file}`))).length,
  );
  const total = sizes.reduce((sum, size) => sum + size);
  assert(total < 1_000_000, `${total} bytes in ${files}`);
});

browserTest("an error stands beside its field, and the last result stays", async (open) => {
  const page = await open("");
  const before = await headline(page);
  await fill(page, "Server list", "cache-1\ncache-2:port");
  assert.equal(await field(page, "Server list").getAttribute("aria-invalid"), "true");
  includes(await page.locator(".field .problem").textContent(), "cache-2:port");
  assert.equal(await headline(page), before);
  await fill(page, "Server list", "cache-1\ncache-2");
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.notEqual(await headline(page), before);
});

browserTest("a damaged link gets a message and the usual start", async (open) => {
  const page = await open("");
  const usual = await headline(page);
  await press(page, "Modulo");
  const link = await copyLink(page);
  const packed = (state) => gzipSync(JSON.stringify(state)).toString("base64url");
  const unusable = packed({ memory: "8MiB", entries: [null] });
  for (const damaged of [
    link.slice(0, -9),
    "#ring/%%%",
    "#rung",
    `#ring/${packed({ fleet: 1 })}`,
  ]) {
    const other = await open(damaged);
    includes(await other.getByRole("alert").textContent(), "damaged");
    assert.equal(await headline(other), usual);
  }
  includes(await (await open(`#console/${unusable}`)).getByRole("alert").textContent(), "damaged");
});

browserTest("keys and hosts stay text in the page, in downloads and in code", async (open) => {
  const page = await open("");
  await field(page, "Server list").fill("+a&amp\nb>$HOME&id");
  await fill(page, "Key", "<b>bold</b>");
  includes(await page.getByTestId("key-before").textContent(), "<b>bold</b>");

  await fill(page, "Key", `-it's"$(id)"\`id\`\\`);
  for (const [language, runner] of Object.entries(RUNNERS)) {
    const hash = await page.getByTestId("key-after").locator("li span").nth(1).textContent();
    includes(runner(await copyAs(page, "Follow a key", language)), hash.replaceAll(",", ""));
  }

  const svg = await download(page, "Download A ring of 480 points as SVG");
  const labels = await page.evaluate((text) => {
    const drawing = new DOMParser().parseFromString(text, "image/svg+xml");
    return Array.from(drawing.querySelectorAll("text"), (label) => label.textContent);
  }, svg);
  assert(labels.includes("+a&amp"), `${labels}`);
  assert.doesNotMatch(svg, /var\(/);

  await page.getByText("Tables and assumptions").click();
  assert.match(
    await download(page, "Download Servers as CSV"),
    /^server,change,.*\r\n'\+a&amp:11211,/,
  );
  includes(shell(await copyAs(page, "Load per server", "Command line")), "b>$HOME&id:11211");
});

browserTest("the keyboard alone changes the ring and the view", async (open) => {
  const page = await open("");
  const tabTo = async (target, key = "Tab") => {
    for (let presses = 0; presses < 40; presses++) {
      await page.keyboard.press(key);
      if (await target.evaluate((element) => element === document.activeElement)) return;
    }
    assert.fail(`the keyboard never reached ${target}`);
  };
  await tabTo(field(page, "Servers to add"));
  await page.keyboard.press("ArrowLeft");
  await settled(page);
  assert.equal(await headline(page), "No key moves.");
  await tabTo(page.getByRole("link", { name: "Sync" }), "Shift+Tab");
  await page.keyboard.press("Enter");
  await page.getByTestId("verdict").waitFor();
  await page.goBack();
  await page.getByText("No key moves.").waitFor();
});

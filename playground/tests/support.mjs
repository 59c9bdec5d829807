// Serves the built site under a path of its own, and drives it in Chromium.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { preview } from "vite";

export const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";
export const MEMTWIN = process.env.MEMTWIN ?? inRepository(".venv/bin/memtwin");
export const PYTHON = process.env.MEMTWIN_PYTHON ?? inRepository(".venv/bin/python");
export const VIEWS = ["ring", "clients", "capacity", "migration", "sync", "console"];
export const PHONE = { viewport: { width: 375, height: 740 } };
export const scratch = mkdtempSync(join(tmpdir(), "memtwin-playground-"));

let started;

async function start() {
  const server = await preview({
    root: inRepository("playground"),
    base: "/some/path/",
    preview: { host: "127.0.0.1", port: 0 },
    logLevel: "silent",
  });
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  return { server, browser, site: server.resolvedUrls.local[0] };
}

after(async () => {
  rmSync(scratch, { recursive: true });
  const { server, browser } = (await started) ?? {};
  await browser?.close();
  await server?.close();
});

/**
 * A test whose body gets `open(fragment or link, options)`. It fails if any page that it opens
 * logs an error or asks another origin for anything, and is skipped without Chromium or `files`.
 */
export function browserTest(name, body, ...files) {
  test(name, async (context) => {
    const absent = [CHROMIUM, ...files].find((file) => !existsSync(file));
    if (absent) {
      assert(!process.env.MEMTWIN_NO_SKIPS, `this needs ${absent}`);
      return context.skip(`this needs ${absent}`);
    }
    started ??= start();
    const { browser, site } = await started;
    const complaints = [];
    const open = async (link, options = {}) => {
      const session = await browser.newContext({
        viewport: { width: 1360, height: 900 },
        permissions: ["clipboard-read", "clipboard-write"],
        ...options,
      });
      context.after(() => session.close());
      session.setDefaultTimeout(120_000);
      const page = await session.newPage();
      page.requests = [];
      session.on("request", (request) => page.requests.push(request.url()));
      session.on(
        "request",
        (request) => request.url().startsWith(site) || complaints.push(request.url()),
      );
      page.on(
        "console",
        (message) => message.type() === "error" && complaints.push(message.text()),
      );
      page.on("pageerror", (error) => complaints.push(error.stack));
      await page.goto(new URL(link, site).href);
      await settled(page);
      return page;
    };
    await body(open);
    assert.deepEqual(complaints, []);
  });
}

/** Waits until no run is under way, nor about to be. */
export function settled(page) {
  return page.locator('.workbench[data-busy="false"]').waitFor();
}

export const card = (page, name) => page.getByRole("region", { name });
export const field = (page, name) => page.getByLabel(name, { exact: true });
export const button = (page, name) => page.getByRole("button", { name, exact: true });

export async function fill(page, name, text) {
  await field(page, name).fill(text);
  await settled(page);
}

export async function press(page, name) {
  await button(page, name).click();
  await settled(page);
}

export async function headline(within) {
  return await within.getByTestId("headline").textContent();
}

async function copied(page, within, name) {
  await button(within, name).click();
  await button(within, "Copied").waitFor();
  const text = await page.evaluate(() => navigator.clipboard.readText());
  await button(within, name).waitFor();
  return text;
}

export const copyLink = (page) => copied(page, page, "Copy link");

export async function copyAs(page, title, language) {
  await button(card(page, title), "Copy as…").click();
  const dialog = page.getByRole("dialog");
  await button(dialog, language).click();
  const code = await copied(page, dialog, "Copy");
  await page.keyboard.press("Escape");
  return code;
}

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return Buffer.concat(await (await file.createReadStream()).toArray()).toString();
}

/** A program's output, with its lines joined. Status 1 is a check that found something. */
export function run(program, words, options = {}) {
  const { status, stdout, stderr } = spawnSync(program, words, { encoding: "utf8", ...options });
  assert(status === 0 || (status === 1 && !stderr), `${program} failed: ${stderr}`);
  return stdout.replace(/\s+/g, " ");
}

export const memtwin = (words) => run(MEMTWIN, words.split(" "));
export const report = (words) => JSON.parse(memtwin(`${words} --json`));

export function includes(whole, part) {
  assert(part.trim().length > 0 && whole.includes(part), `expected\n${part}\nin\n${whole}`);
}

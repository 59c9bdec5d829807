// Runs the main job in Chromium: under Vite's dev server, in its build, and with no bundler.

import { chromium } from "playwright-core";
import { build, createServer, preview } from "vite";
import mainJob from "./main-job.cjs";

const loopback = { host: "127.0.0.1", port: 0 };
await build({ logLevel: "error" });
const dev = await (await createServer({ logLevel: "error", server: loopback })).listen();
const built = await preview({ preview: loopback });
const plain = await preview({ preview: loopback, build: { outDir: "." } });

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
});
try {
  for (const [server, path] of [
    [dev, ""],
    [built, ""],
    [plain, "plain.html"],
  ]) {
    const page = await browser.newPage();
    page.on("pageerror", console.error);
    await page.goto(server.resolvedUrls.local[0] + path);
    await page.waitForFunction("window.memtwin");
    console.log(await page.evaluate(`(${mainJob})(window.memtwin)`));
  }
} finally {
  await Promise.all([browser, dev, built, plain].map((opened) => opened.close()));
}

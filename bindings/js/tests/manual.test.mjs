// Runs every JavaScript example in the manual.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

const ROOT = new URL("../../../", import.meta.url);
const PAGES = ["README.md", ...readdirSync(new URL("docs/", ROOT)).map((name) => `docs/${name}`)];

for (const page of PAGES.filter((name) => name.endsWith(".md"))) {
  const blocks = readFileSync(new URL(page, ROOT), "utf8").matchAll(/^```js\n(.*?)^```/gms);
  for (const [number, [, input]] of Array.from(blocks).entries()) {
    test(`${page}, example ${number + 1}`, () => {
      execFileSync(process.execPath, ["--input-type=module"], { cwd: ROOT, input, stdio: "pipe" });
    });
  }
}

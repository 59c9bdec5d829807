// Builds the addon and the JavaScript into `dist`. `PROFILE=dev` builds quickly.

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";

const here = import.meta.dirname;
const profile = process.env.PROFILE ?? "release";
const options = {
  cwd: here,
  stdio: ["ignore", "pipe", "inherit"],
  encoding: "utf8",
  maxBuffer: 1 << 28,
};

const build = ["build", "--locked", "--package", "memtwin-node", "--profile", profile];
const messages = execFileSync(
  "cargo",
  [...build, "--message-format=json-render-diagnostics"],
  options,
);
const library = messages
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .find((message) => message.target?.name === "memtwin_node").filenames[0];

const tsc = join(here, "../../node_modules/typescript/bin/tsc");
execFileSync(process.execPath, [tsc], { cwd: here, stdio: "inherit" });
chmodSync(join(here, "dist/node/js/cli.js"), 0o755);

// Overwriting a loaded addon in place would crash whatever is running it.
const addon = join(here, `dist/memtwin.${process.platform}-${process.arch}.node`);
rmSync(addon, { force: true });
copyFileSync(library, addon);

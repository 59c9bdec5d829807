// The WebAssembly build, for a platform that has no addon.

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { join } from "node:path";

import type { Backend } from "../../js/backend.js";
import { type Files, wasmBackend } from "../../js/wasm-backend.js";
import { DIST, PLATFORM } from "./addon.js";

export const LACKS =
  `memtwin has no addon for ${PLATFORM}, so it runs as WebAssembly: on one thread, and without ` +
  "serve(), the memtwin command, toHTML() or writing files. With Rust installed, " +
  "installing from a git URL builds the addon.";

const files: Files = {
  size: (path) => statSync(path).size,
  read(path, start, length) {
    const bytes = Buffer.allocUnsafe(length);
    const file = openSync(path, "r");
    try {
      return bytes.subarray(0, readSync(file, bytes, 0, length, start));
    } finally {
      closeSync(file);
    }
  },
};

export function fallbackBackend(): Backend {
  process.emitWarning(LACKS, { code: "MEMTWIN_WASM" });
  return wasmBackend(require(join(DIST, "glue", "memtwin.js")), files);
}

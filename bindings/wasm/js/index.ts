// The browser package.

import { useBackend } from "../../js/backend.js";
import { wasmBackend } from "../../js/wasm-backend.js";
import * as glue from "./glue/memtwin.js";

export * from "../../js/index.js";

function noFile(): never {
  throw new Error("a browser has no file system; pass a File, bytes or { text } instead of a path");
}

/**
 * Loads the WebAssembly module. Await it once, before anything else.
 *
 * @param source The module's URL or bytes. By default, the file beside this one.
 */
export async function init(source?: glue.InitInput | Promise<glue.InitInput>): Promise<void> {
  await glue.default({ module_or_path: source ?? (await bytesUnderNode()) } as never);
  useBackend(wasmBackend(glue, { size: noFile, read: noFile }));
}

export default init;

/** Node's `fetch` reads no `file:` URL. */
async function bytesUnderNode(): Promise<Uint8Array | undefined> {
  if (!import.meta.url.startsWith("file:")) return undefined;
  const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");
  return files?.readFile(new URL("./glue/memtwin_bg.wasm", import.meta.url));
}

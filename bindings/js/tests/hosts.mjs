import * as node from "../../node/dist/node/js/index.js";
import * as wasm from "../../wasm/dist/wasm/js/index.js";

await wasm.init();

/** Both packages by name, since every test runs on both. */
export const HOSTS = Object.entries({ node, wasm });

// The npm package.

import { useBackend } from "../../js/backend.js";
import { addon } from "./addon.js";
import { fallbackBackend } from "./fallback.js";
import { nativeBackend } from "./native-backend.js";

useBackend(addon ? nativeBackend(addon) : fallbackBackend());

export * from "../../js/index.js";
export { type ServeOptions, type StoreServer, serve } from "./serve.js";

/** Whether the native addon is in use, and not the WebAssembly build. */
export const native: boolean = addon !== undefined;

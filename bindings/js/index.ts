// The API that Node and the browser share.

export { MemtwinError, MemtwinError as Error } from "./error.js";
export { Fleet, type Server } from "./fleet.js";
export * from "./generated/operations.js";
export type * from "./generated/reports.js";
export type * as Requests from "./generated/requests.js";
export type { FleetLike, KeysLike, SourceLike } from "./inputs.js";
export type { Key, Keys, PackedKeys } from "./keys.js";
export type { Report, RunOptions } from "./run.js";
export {
  type Connection,
  type Item,
  type Message,
  Parser,
  Store,
  type StoreOptions,
} from "./store.js";

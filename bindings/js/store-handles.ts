// What the Node addon and the WebAssembly module each provide for `Store` and `Parser`.

export interface ConnectionHandle {
  isClosed(): boolean;
}

export interface ListenerHandle {
  place(): string;
  isRunning(): boolean;
  stop(): void;
  restart(keep: boolean): void;
}

export interface StoreHandle {
  /** A value, or the length of one that was copied into `room`. A `ttl` touches the item. */
  read(
    key: Uint8Array,
    ttl: number | undefined,
    room: Uint8Array,
  ): Uint8Array | number | null | undefined;
  lastFlags(): number;
  lastCas(): bigint;
  write(mode: number, key: Uint8Array, value: Uint8Array, ttl: number, flags: number): boolean;
  cas(key: Uint8Array, value: Uint8Array, cas: bigint, ttl: number, flags: number): string;
  remove(key: Uint8Array): boolean;
  count(key: Uint8Array, up: boolean, delta: bigint): bigint | null | undefined;
  flushAll(delay: number): void;
  advance(duration: string): void;
  time(): number;
  stats(group: string): string;
  connect(): ConnectionHandle;
  feed(connection: ConnectionHandle, data: Uint8Array): Uint8Array;
  /** WebAssembly has no sockets. */
  listen?(options: string): ListenerHandle;
}

export interface ParserHandle {
  feed(data: Uint8Array): string;
  finish(): void;
}

export interface StoreClasses {
  Store: new (settings: string, timing: string) => StoreHandle;
  Parser: new (side?: string) => ParserHandle;
}

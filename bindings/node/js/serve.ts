// A store on a port, served by a thread of this process.

/// <reference lib="esnext.disposable" preserve="true" />

import { calling } from "../../js/error.js";
import { encode } from "../../js/inputs.js";
import { handleOf, Store, type StoreOptions } from "../../js/store.js";
import type { ListenerHandle } from "../../js/store-handles.js";
import { addon } from "./addon.js";
import { LACKS } from "./fallback.js";

/** Where to listen, and the store's own options. Here the clock is real unless told otherwise. */
export interface ServeOptions extends StoreOptions {
  /** By default, 127.0.0.1. */
  host?: string;
  /** By default, any free port. */
  port?: number;
  /** A Unix socket to listen on instead. */
  socket?: string;
  /** By default, 1024. */
  max_connections?: number;
}

/** A running server keeps the process alive, as any Node server does, and is kept alive by it. */
const keepAlive = new Map<StoreServer, NodeJS.Timeout>();

/** A store on a port. `serve` starts one. */
export class StoreServer {
  /** What it serves. It is the same object after a restart. */
  readonly store: Store;
  /** `host:port`, or the path of the Unix socket. */
  readonly address: string;
  readonly host: string;
  readonly port: number;
  readonly #listener: ListenerHandle;

  constructor({ host, port, socket, max_connections, clock = "real", ...settings }: ServeOptions) {
    this.store = new Store({ clock, ...settings });
    const [options] = encode({ host, port, socket, max_connections }, []);
    this.#listener = calling(() => handleOf(this.store).listen?.(options)) as ListenerHandle;
    ({
      address: this.address,
      host: this.host,
      port: this.port,
    } = JSON.parse(this.#listener.place()));
    this.#hold();
  }

  /** Whether it is listening. */
  get running(): boolean {
    return this.#listener.isRunning();
  }

  /** Closes the port and every connection, as a crash would. */
  async stop(): Promise<void> {
    this.#listener.stop();
    clearInterval(keepAlive.get(this));
    keepAlive.delete(this);
  }

  /**
   * Drops every connection and listens again at the same address. It comes back empty, or with
   * `keep` as a server that was only unreachable.
   */
  async restart({ keep = false }: { keep?: boolean } = {}): Promise<void> {
    await this.stop();
    calling(() => this.#listener.restart(keep));
    this.#hold();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #hold(): void {
    keepAlive.set(this, keepAlive.get(this) ?? setInterval(() => {}, 2 ** 30));
  }
}

/** Starts a memcached on a free loopback port. */
export async function serve(options: ServeOptions = {}): Promise<StoreServer> {
  if (!addon) throw new Error(LACKS);
  return new StoreServer(options);
}

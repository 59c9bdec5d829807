// A Node service that reads the profiles which a PHP application caches with php-memcache.
// No Node client places keys as that extension does, so memtwin picks the server, and a plain
// client talks to it.

import { createServer } from "node:http";
import memjs from "memjs";
import { Fleet } from "memtwin";

export function createService(servers) {
  const fleet = new Fleet({ servers, client: "php-memcache" });
  const clients = new Map(
    fleet.servers.map((server) => [server, memjs.Client.create(server.address)]),
  );

  const service = createServer(async (request, response) => {
    const id = request.url.match(/^\/profiles\/(\d+)$/)?.[1];
    const key = `profile:${id}`;
    try {
      const { value } = id ? await clients.get(fleet.locate(key)).get(key) : {};
      response.writeHead(value ? 200 : 404, { "content-type": "application/json" }).end(value);
    } catch {
      response.writeHead(503).end();
    }
  });
  return service.on("close", () => {
    for (const client of clients.values()) client.close();
  });
}

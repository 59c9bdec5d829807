// The service against three memcached servers that run inside this process.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Fleet, serve } from "memtwin";
import { createService } from "./profiles.mjs";

test("it finds each profile where PHP put it, until that expires", async (t) => {
  const caches = await Promise.all([1, 2, 3].map(() => serve({ clock: "frozen" })));
  const servers = caches.map((cache) => cache.address);
  const service = createService(servers).listen(0, "127.0.0.1");
  t.after(() => Promise.all([service.close(), ...caches.map((cache) => cache.stop())]));
  await once(service, "listening");
  const get = (id) => fetch(`http://127.0.0.1:${service.address().port}/profiles/${id}`);

  const ids = Array.from({ length: 30 }, (_, id) => id);
  const owners = new Fleet({ servers, client: "php-memcache" }).locateMany(
    ids.map((id) => `profile:${id}`),
  );
  for (const id of ids)
    caches[owners[id]].store.set(`profile:${id}`, JSON.stringify({ id }), { ttl: 60 });
  for (const id of ids) assert.deepEqual(await (await get(id)).json(), { id });

  for (const cache of caches) cache.store.advance(61);
  assert.equal((await get(0)).status, 404);
});

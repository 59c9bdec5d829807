// Runs in a worker: where each fleet puts one key, and how far each pair agrees on many.

import { Fleet, type LocatedKey, locate, type Requests } from "memtwin-wasm";

/** The keys that `compare` takes when it is given none, so that the two give the same figures. */
const SAMPLE_KEYS = 100_000;

let sample: string[] | undefined;

export async function survey({
  fleets,
  key,
}: {
  fleets: Requests.FleetDescription[];
  key: string;
}) {
  sample ??= Array.from({ length: SAMPLE_KEYS }, (_, number) => `key-${number}`);
  const places: LocatedKey[] = [];
  const owners: Int32Array[] = [];
  for (const [index, description] of fleets.entries()) {
    try {
      const fleet = new Fleet(description);
      const addresses = fleet.servers.map(({ address }) => address);
      const firstListing = addresses.map((address) => addresses.indexOf(address));
      owners.push(fleet.locateMany(sample).map((owner) => firstListing[owner] ?? -1));
      places.push(...(await locate({ fleet, keys: [key], explain: true })).keys);
    } catch (error) {
      const { field } = error as { field?: string };
      const isShared = field?.startsWith("servers") || field?.startsWith("keys");
      throw Object.assign(error as Error, { field: isShared ? field : `fleet[${index}].${field}` });
    }
  }
  const differing = (a: Int32Array, b: Int32Array) =>
    a.reduce((count, owner, at) => count + Number(owner !== b[at]), 0) / SAMPLE_KEYS;
  return { places, differing: owners.map((a) => owners.map((b) => differing(a, b))) };
}

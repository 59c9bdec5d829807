// Runs in a worker: two fleets' layouts, cut down to what a screen can show.

import { Fleet, type Layout, type LocatedKey, locate, type Requests } from "memtwin-wasm";
import { addressOf, entryOf, freshHosts } from "../../fleet/state";
import { type Cells, GRID_CELLS, type Pair, type Span } from "./shapes";

/** About the pixels around a drawn ring. */
const MOST_SPANS = 1500;
/** The arcs on each side of a key that the close-up shows. */
const NEIGHBOURS = 4;

export interface Edit {
  weight?: number;
  down?: boolean;
  removed?: boolean;
}

export interface SketchInput {
  fleet: Requests.FleetDescription;
  added: number;
  /** By address. */
  edits: Record<string, Edit>;
  key: string;
}

export interface SketchedServer {
  address: string;
  label: string;
  weight: number;
  isNew: boolean;
  isChanged: boolean;
  down: Pair<boolean>;
}

export type Sketch = Awaited<ReturnType<typeof sketch>>;

export async function sketch({ fleet, added, edits, key }: SketchInput) {
  const before = built(fleet);
  const old = before.fleet.toJSON().servers;
  const joining = freshHosts(old.map(entryOf), added).map((host) => ({
    host,
    port: 11211,
    weight: 1,
  }));
  const all = [...old, ...joining] as typeof old;
  const kept = all.flatMap((server) => {
    const { removed, ...edit } = edits[addressOf(server)] ?? {};
    const edited = { ...server, ...edit };
    return removed ? [] : [edited.name || edited.down ? edited : entryOf(edited)];
  });
  const request = { before: fleet, after: { ...fleet, servers: kept } };
  const after = changed(request.after);

  // A server listed twice is one server.
  const distinct = [...new Map(all.map((server) => [addressOf(server), server])).entries()];
  const numbers = new Map(distinct.map(([address], number) => [address, number]));
  const isOld = new Set(old.map(addressOf));
  const servers = distinct.map(([address, { name, weight, down = false }]): SketchedServer => {
    const edit = edits[address] ?? {};
    const isNew = !isOld.has(address);
    return {
      address,
      label: name ?? address.replace(/:11211$/, ""),
      weight,
      isNew,
      isChanged: isNew || !!edit.removed || !!edit.down || (edit.weight ?? weight) !== weight,
      down: [down, down || !!edit.down],
    };
  });

  const side = async ({ fleet, layout }: Built): Promise<Side> => {
    const owners = fleet.servers.map(({ address }) => numbers.get(address) ?? -1);
    const { keys } = await locate({ fleet, keys: [key], explain: true });
    const number = (index: number) => owners[index] ?? -1;
    const located = keys[0] as LocatedKey;
    return { fleet, layout, number, located, owner: number(located.index) };
  };
  const sides: Pair<Side> = [await side(before), await side(after)];
  const moves = (was: number, is: number) =>
    was !== is || servers[was]?.down[0] !== servers[is]?.down[1];
  const { kind } = sides[0].layout;
  return {
    request,
    servers,
    kind,
    parts: both(sides, ({ layout }) => layout.parts),
    key: both(sides, ({ located, owner }) => ({ ...located, owner })),
    ring: kind === "ring" ? ringOf(sides, moves) : undefined,
    grid: kind === "ring" ? undefined : gridOf(sides, moves),
  };
}

interface Built {
  fleet: Fleet;
  layout: Layout;
}

/** The last two fleets, since a slider or a key leaves one side or both as they were. */
let recent: [description: string, fleet: Built][] = [];

function built(description: Requests.FleetDescription): Built {
  const text = JSON.stringify(description);
  let found = recent.find(([known]) => known === text);
  if (!found) {
    const fleet = new Fleet(description);
    found = [text, { fleet, layout: fleet.layout() }];
  }
  recent = [...new Set([found, ...recent])].slice(0, 2);
  return found[1];
}

/** An error here is the edits' fault, and belongs beside them. */
function changed(description: Requests.FleetDescription): Built {
  try {
    return built(description);
  } catch (error) {
    throw Object.assign(error as Error, { field: "after" });
  }
}

interface Side extends Built {
  /** The number that a server of this fleet has in the sketch. */
  number: (index: number) => number;
  located: LocatedKey;
  owner: number;
}

type Moves = (was: number, is: number) => boolean;

function both<From, To>([first, second]: Pair<From>, convert: (one: From) => To): Pair<To> {
  return [convert(first), convert(second)];
}

function arcAt({ arcs }: Layout, position: number): number {
  let [low, high] = [0, arcs.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((arcs[middle]?.end ?? 1) > position) high = middle;
    else low = middle + 1;
  }
  return low;
}

function ownerAt({ layout, number }: Side, position: number): number {
  return number(layout.arcs[arcAt(layout, position)]?.owner ?? -1);
}

function spansOf({ layout: { arcs }, number }: Side, first = 0, last = arcs.length): Span[] {
  return arcs.slice(first, last + 1).map(({ end, owner }, at) => ({
    start: arcs[first + at - 1]?.end ?? 0,
    end,
    owner: number(owner),
  }));
}

/** The stretches whose owners differ, until there are too many to draw. */
function movedSpans([before, after]: Pair<Side>, moves: Moves): Span[] {
  const moved: Span[] = [];
  for (let start = 0, old = 0, young = 0; moved.length <= MOST_SPANS; ) {
    const was = before.layout.arcs[old];
    const is = after.layout.arcs[young];
    if (!was || !is) break;
    const end = Math.min(was.end, is.end);
    const owner = after.number(is.owner);
    if (moves(before.number(was.owner), owner)) moved.push({ start, end, owner });
    if (was.end === end) old++;
    if (is.end === end) young++;
    start = end;
  }
  return moved;
}

function ringOf(sides: Pair<Side>, moves: Moves) {
  const slices = (ownerOf: (position: number) => number) =>
    Array.from({ length: MOST_SPANS }, (_, at) => ({
      start: at / MOST_SPANS,
      end: (at + 1) / MOST_SPANS,
      owner: ownerOf((at + 0.5) / MOST_SPANS),
    }));
  const movedAt = (position: number) => {
    const [was, is] = both(sides, (side) => ownerAt(side, position));
    return moves(was, is) ? is : -1;
  };
  const moved = movedSpans(sides, moves);

  const [{ layout, located }] = sides;
  const own = arcAt(layout, located.position ?? 0);
  const from = layout.arcs[own - NEIGHBOURS - 1]?.end ?? 0;
  const to = layout.arcs[own + NEIGHBOURS]?.end ?? 1;
  const isCrowded = sides.some((side) => side.layout.arcs.length > MOST_SPANS);
  return {
    isCrowded,
    spans: both(sides, (side) => (isCrowded ? slices((at) => ownerAt(side, at)) : spansOf(side))),
    moved: moved.length > MOST_SPANS ? slices(movedAt).filter(({ owner }) => owner >= 0) : moved,
    near: {
      from,
      to,
      spans: both(sides, (side) => spansOf(side, arcAt(side.layout, from), arcAt(side.layout, to))),
    },
  };
}

/** Slots are shown whole, modulo as the hash values around the key's, and the rest as sample keys. */
function gridOf(sides: Pair<Side>, moves: Moves) {
  const [{ layout, located }] = sides;
  const length = layout.kind === "slots" ? layout.parts : GRID_CELLS;
  const keyCell = layout.kind === "slots" ? located.bucket : (located.hash ?? 0) % length;
  const cellsOf = (side: Side): Cells => {
    const { parts } = side.layout;
    const bucket = (number: number) =>
      ownerAt(side, ((((number % parts) + parts) % parts) + 0.5) / parts);
    if (layout.kind === "slots") return Array.from({ length }, (_, cell) => bucket(cell));
    const first = (side.located.bucket ?? 0) - (keyCell ?? 0);
    if (layout.kind === "modulo") return Array.from({ length }, (_, cell) => bucket(first + cell));
    const samples = Array.from({ length }, (_, cell) => `key-${cell}`);
    return Array.from(side.fleet.locateMany(samples), side.number);
  };
  const cells = both(sides, cellsOf);
  const moved = cells[1].map((is, at) => (moves(cells[0][at] ?? -1, is) ? is : -1));
  return { cells, moved, keyCell: located.bucket === null ? null : keyCell };
}

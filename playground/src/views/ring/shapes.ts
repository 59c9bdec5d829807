// The outlines of the pictures, and their colours.

import { COLOURS, colour, type LegendEntry } from "../../report/palette";
import type { Sketch } from "./sketch";

/** Before and after. */
export type Pair<Part> = [Part, Part];

/** A stretch of the hash space, which runs from 0 to 1. */
export interface Span {
  start: number;
  end: number;
  owner: number;
}

/** Each cell's owner, or -1. */
export type Cells = number[];

export const GRID_CELLS = 1024;
export const MOVED = "var(--ink)";
const DOWN = "var(--down)";
export const PLAIN = "var(--other-2)";
const OTHERS = 3;

export function around(position: number, radius: number): Pair<number> {
  const angle = position * 2 * Math.PI;
  const round = (number: number) => Math.round(number * radius * 100) / 100;
  return [round(Math.sin(angle)), round(-Math.cos(angle))];
}

/** An arc to be stroked, in two halves so that it can go all the way round. */
export function arc({ start, end }: Omit<Span, "owner">, radius: number): string {
  const to = (position: number) => `A${radius},${radius} 0 0 1 ${around(position, radius)}`;
  return `M${around(start, radius)}${end - start > 0.4 ? to((start + end) / 2) : ""}${to(end)}`;
}

/** One path for each colour, which keeps thousands of shapes quick to draw. */
export function byColour(shapes: [colour: string, outline: string][]): [string, string][] {
  const paths = new Map<string, string>();
  for (const [colour, outline] of shapes) paths.set(colour, (paths.get(colour) ?? "") + outline);
  return [...paths];
}

export interface Palette {
  of(server: number, side?: 0 | 1): string;
  /** As `of`, but with one grey for all the servers that have no colour. */
  flat(server: number): string;
  legend: LegendEntry[];
}

/** With more servers than colours, the key's servers and those that change get them. */
export function paletteOf({ servers, key }: Sketch): Palette {
  const numbers = [...servers.keys()];
  const changed = numbers.filter((number) => servers[number]?.isChanged);
  const notable = new Set([key[0].owner, ...changed.slice(0, COLOURS - 2), key[1].owner]);
  const coloured =
    servers.length <= COLOURS ? numbers : [...notable].filter((number) => number >= 0);
  const of: Palette["of"] = (server, side) => {
    if (server < 0 || (side !== undefined && servers[server]?.down[side])) return DOWN;
    const index = coloured.indexOf(server);
    return index < 0 ? `var(--other-${server % OTHERS})` : colour(index);
  };
  const legend = coloured.map((number) => ({
    label: servers[number]?.label ?? "",
    colour: of(number),
  }));
  const rest = servers.length - coloured.length;
  if (rest > 0) legend.push({ label: `${rest.toLocaleString("en")} others`, colour: PLAIN });
  if (servers.some(({ down }) => down[1])) legend.push({ label: "down", colour: DOWN });
  const flat = (server: number) => (coloured.includes(server) ? of(server) : PLAIN);
  return { of, flat, legend: [...legend, { label: "moves", colour: MOVED }] };
}

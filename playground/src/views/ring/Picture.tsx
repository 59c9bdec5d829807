// The hash space before and after: a ring, or a grid for the clients that have none.

import type { LayoutKind } from "memtwin-wasm";
import { Figure } from "../../report/Figure";
import { format, plural } from "../../report/format";
import { arc, around, byColour, type Cells, MOVED, type Palette } from "./shapes";
import type { Sketch } from "./sketch";

const BANDS = [
  { name: "before", radius: 143, width: 28 },
  { name: "after", radius: 185, width: 44 },
] as const;
const MOVED_RADIUS = 219;
/** The gap at the top of the ring that holds the bands' names, as a share of the circle. */
const GAP = 0.068;
/** A moved arc is drawn at least this long, or it would vanish in a large fleet. */
const LEAST_MARK = 0.00015;

/** Up to this many arcs, the point that ends each is drawn. */
const MOST_DOTS = 60;

const LONGEST_KEY = 16;

const EXPLANATIONS: Record<LayoutKind, string> = {
  ring: "Each server hashes to many points on a circle. A key belongs to the next point clockwise from its own hash, so a change of servers disturbs only the arcs beside their points.",
  slots:
    "This client has a fixed table. A key's hash picks a cell, and the cell names a server. Only the keys of cells that change hands move.",
  modulo:
    "This client divides the hash by the number of buckets and takes the remainder. Each cell is one hash value, in order. Another divisor gives other stripes, so most keys move.",
  rendezvous:
    "Every server scores each key, and the highest score wins. There is no ring, so each cell is one sample key. A key moves only if its winner comes or goes.",
  positional:
    "This client computes a position in the list from the key and the list's length. Each cell is one sample key. Changes are cheap only at the end of the list.",
};

interface Props {
  sketch: Sketch;
  palette: Palette;
  /** The share of keys that move, once they are counted. */
  moved?: number;
}

export function Picture(props: Props) {
  const { kind, parts, ring, grid } = props.sketch;
  const title = {
    ring: `A ring of ${plural(parts[1], "point")}`,
    slots: `A table of ${plural(parts[1], parts[1] > 1024 ? "slot" : "bucket")}`,
    modulo: `Hash modulo ${parts[0]}${parts[0] === parts[1] ? "" : `, then modulo ${parts[1]}`}`,
    rendezvous: "The highest score wins",
    positional: "A position in the list",
  }[kind];
  return (
    <div data-testid="ring" data-kind={kind} data-servers={props.sketch.servers.length}>
      <Figure title={title} legend={props.palette.legend}>
        {ring && <Circle {...props} ring={ring} />}
        {grid && <Grids {...props} grid={grid} />}
      </Figure>
    </div>
  );
}

export function Explanation({ sketch }: { sketch: Sketch }) {
  return (
    <p class="soft">
      {EXPLANATIONS[sketch.kind]}
      {sketch.ring?.isCrowded && " This ring has more arcs than pixels, so its bands are sampled."}
    </p>
  );
}

function Circle({ sketch, palette, moved, ring }: Props & { ring: NonNullable<Sketch["ring"]> }) {
  const open = (position: number) => GAP / 2 + position * (1 - GAP);
  const outline = (start: number, end: number, radius: number) =>
    arc({ start: open(start), end: open(end) }, radius);
  const marks = ring.moved.map(({ start, end }) =>
    outline(start, Math.max(end, start + LEAST_MARK), MOVED_RADIUS),
  );
  const { position } = sketch.key[0];
  const [inner, outer] = [118, 234].map((radius) => around(open(position ?? 0), radius));
  const needle = `M${inner}L${outer}`;
  return (
    <svg
      class="circle"
      viewBox="-244 -244 488 488"
      role="img"
      aria-label="The ring before and after, with the arcs that move"
      fill="none"
    >
      {BANDS.map(({ name, radius, width }, index) => {
        const side = index as 0 | 1;
        const shapes = ring.spans[side].map(({ start, end, owner }): [string, string] => [
          palette.of(owner, side),
          outline(start, end, radius),
        ]);
        return (
          <g key={name} stroke-width={width}>
            {byColour(shapes).map(([stroke, d]) => (
              <path key={stroke} d={d} style={{ stroke }} />
            ))}
            {ring.spans[side].length <= MOST_DOTS &&
              ring.spans[side].slice(0, -1).map(({ end, owner }) => {
                const [cx, cy] = around(open(end), radius);
                return (
                  <circle
                    key={end}
                    class="point"
                    {...{ cx, cy }}
                    r="8"
                    style={{ fill: palette.of(owner, side) }}
                  />
                );
              })}
            <text y={4 - radius}>{name}</text>
          </g>
        );
      })}
      <path d={outline(0, 1, MOVED_RADIUS)} style={{ stroke: "var(--well)" }} stroke-width="12" />
      <path
        data-testid="moved-arcs"
        d={marks.join("")}
        style={{ stroke: MOVED }}
        stroke-width="12"
      />
      <text y={4 - MOVED_RADIUS}>moves</text>
      {position !== null && (
        <g>
          <path d={needle} style={{ stroke: "var(--card)" }} stroke-width="7" />
          <path d={needle} style={{ stroke: MOVED }} stroke-width="2" />
          <circle class="pin" cx={outer?.[0]} cy={outer?.[1]} r="6" />
        </g>
      )}
      <Share moved={moved} name={position === null ? undefined : sketch.key[0].key} />
    </svg>
  );
}

/** The share that moves, and under it the name of the key that the pin marks. */
function Share({ moved, name }: { moved?: number; name?: string }) {
  const shown = name && name.length > LONGEST_KEY ? `${name.slice(0, LONGEST_KEY - 1)}…` : name;
  return (
    <>
      <text class="large">{format("ratio", moved)}</text>
      <text y="26">{moved === undefined ? "" : "of keys move"}</text>
      {shown && (
        <text y="62">
          <tspan class="strong">○</tspan> {shown}
        </text>
      )}
    </>
  );
}

function Grids({ sketch, palette, moved, grid }: Props & { grid: NonNullable<Sketch["grid"]> }) {
  const across = Math.ceil(Math.sqrt(grid.moved.length));
  const size = 224;
  const panel = (
    name: string,
    cells: Cells,
    colourOf: (owner: number) => string,
    x: number,
    y: number,
  ) => {
    const shapes: [string, string][] = [];
    for (let start = 0, end = 1; start < cells.length; end++) {
      if (cells[end] === cells[start] && end % across > 0) continue;
      const corner = `M${start % across} ${Math.floor(start / across)}`;
      shapes.push([colourOf(cells[start] ?? -1), `${corner}h${end - start}v1h${start - end}z`]);
      start = end;
    }
    const centre = (part: number) => ((part + 0.5) * size) / across;
    const { keyCell } = grid;
    return (
      <g transform={`translate(${x} ${y})`}>
        <text class="start" y="-8">
          {name}
        </text>
        <g transform={`scale(${size / across})`} shape-rendering="crispEdges">
          {byColour(shapes).map(([fill, d]) => (
            <path key={fill} d={d} style={{ fill }} />
          ))}
        </g>
        {keyCell !== null && (
          <circle
            class="pin"
            cx={centre(keyCell % across)}
            cy={centre(Math.floor(keyCell / across))}
            r="6"
          />
        )}
      </g>
    );
  };
  const movedColour = (owner: number) => (owner < 0 ? "var(--well)" : MOVED);
  return (
    <svg
      class="circle"
      viewBox="0 0 488 508"
      role="img"
      aria-label={`The ${sketch.kind} layout before and after, with the cells that move`}
    >
      {panel("before", grid.cells[0], (owner) => palette.of(owner, 0), 8, 22)}
      {panel("after", grid.cells[1], (owner) => palette.of(owner, 1), 256, 22)}
      {panel("moves", grid.moved, movedColour, 8, 278)}
      <g transform="translate(368 385)">
        <Share moved={moved} name={grid.keyCell === null ? undefined : sketch.key[0].key} />
      </g>
    </svg>
  );
}

// Each server's load before and after, with the controls that change it.

import type { ReshardReport } from "memtwin-wasm";
import { useState } from "preact/hooks";
import { Figure, Swatch } from "../../report/Figure";
import { format } from "../../report/format";
import { useWidth } from "../../report/use-width";
import { Problem, Text, useFailure } from "../../ui/fields";
import { byColour, type Pair, type Palette, PLAIN } from "./shapes";
import type { Edit, Sketch, SketchedServer } from "./sketch";

const MOST_ROWS = 12;

interface Props {
  sketch: Sketch;
  palette: Palette;
  report?: ReshardReport;
  edits: Record<string, Edit>;
  onEdit: (address: string, edit: Edit) => void;
}

interface Load extends SketchedServer {
  colour: string;
  shares: Pair<number>;
}

export function Servers({ sketch, palette, report, edits, onEdit }: Props) {
  const [search, setSearch] = useState("");
  const counted = new Map(report?.servers.map((row) => [row.server.toLowerCase(), row]));
  const loads = sketch.servers.map((server, number): Load => {
    const { address, label } = server;
    const row =
      counted.get(address.toLowerCase()) ?? counted.get(`${label} (${address})`.toLowerCase());
    const share = (keys = 0) => keys / (report?.keys ?? 1);
    return {
      ...server,
      colour: palette.flat(number),
      shares: [share(row?.before), share(row?.after)],
    };
  });
  const most = Math.max(...loads.flatMap(({ shares }) => shares)) || 1;
  const isLong = loads.length > MOST_ROWS;
  const matching = loads.filter(({ label }) => !isLong || label.includes(search.trim()));
  const shown = isLong
    ? matching.filter(
        (load, at) => at < MOST_ROWS / 2 || load.address in edits || at === matching.length - 1,
      )
    : matching;
  return (
    <>
      {isLong && <Overview loads={loads} most={most} />}
      {isLong && (
        <Text
          label="Find a server"
          hint={`Showing ${shown.length} of ${format("count", loads.length)}`}
          value={search}
          onChange={setSearch}
        />
      )}
      <ul class="servers">
        {shown.map(({ address, label, colour, shares, weight, isNew }) => {
          const edit = edits[address] ?? {};
          const toggle = (name: string, field: "down" | "removed") => (
            <button
              type="button"
              aria-label={`${name} ${label}`}
              aria-pressed={!!edit[field]}
              onClick={() => onEdit(address, { ...edit, [field]: !edit[field] || undefined })}
            >
              {name}
            </button>
          );
          return (
            <li key={address}>
              <span class="name">
                <Swatch colour={colour} /> <span>{label}</span>{" "}
                {isNew && <span class="tag">new</span>}
              </span>
              <span class="bars" aria-hidden="true">
                <i style={{ width: `${(shares[0] / most) * 100}%` }} />
                <i style={{ width: `${(shares[1] / most) * 100}%`, background: colour }} />
              </span>
              <span class="shares">
                <span class="soft">{format("ratio", shares[0])} →</span>{" "}
                {format("ratio", shares[1])}
              </span>
              <span class="row">
                <label>
                  <span class="soft">weight</span>
                  <input
                    type="number"
                    min="1"
                    aria-label={`weight of ${label}`}
                    placeholder={`${weight}`}
                    value={edit.weight ?? ""}
                    onInput={({ currentTarget: { value } }) =>
                      onEdit(address, { ...edit, weight: value ? Number(value) : undefined })
                    }
                  />
                </label>
                {toggle("Fail", "down")}
                {toggle("Remove", "removed")}
              </span>
            </li>
          );
        })}
      </ul>
      <Problem failure={useFailure("after")} />
    </>
  );
}

/** Every server at once, from the fullest to the emptiest. */
function Overview({ loads, most }: { loads: Load[]; most: number }) {
  const [box, width] = useWidth();
  const [left, top, height] = [52, 8, 110];
  const step = Math.max(width - left, 0) / loads.length;
  const y = (share: number) => top + height * (1 - share / most);
  const ranked = (side: 0 | 1) => loads.toSorted((a, b) => b.shares[side] - a.shares[side]);
  const columns = ranked(1).map(({ colour, shares }, at): [string, string] => {
    const thick = Math.max(step > 4 ? step - 1 : step, colour === PLAIN ? 0 : 2);
    const outline = `M${left + at * step} ${y(0)}V${y(shares[1])}h${thick}V${y(0)}z`;
    return [colour, outline];
  });
  const before = ranked(0)
    .filter(({ isNew }) => !isNew)
    .map(({ shares }, at) => `${at ? "L" : "M"}${left + at * step} ${y(shares[0])}h${step}`);
  const legend = [
    { label: "after", colour: PLAIN },
    { label: "before", colour: "var(--ink)", dashes: "none" },
  ];
  return (
    <Figure title="Share of keys, from the fullest server to the emptiest" legend={legend}>
      <div ref={box}>
        <svg
          width="100%"
          height={height + 16}
          role="img"
          aria-label="The share of keys on every server"
        >
          {byColour(columns).map(([fill, d]) => (
            <path key={fill} d={d} style={{ fill }} />
          ))}
          <path class="needle" d={before.join("")} />
          {[0, most / 2, most].map((share) => (
            <text key={share} class="end" x={left - 8} y={y(share) + 4}>
              {format("ratio", share)}
            </text>
          ))}
        </svg>
      </div>
    </Figure>
  );
}

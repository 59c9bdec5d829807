// One key, from its hash to its server.

import { Swatch } from "../../report/Figure";
import { format } from "../../report/format";
import { useWidth } from "../../report/use-width";
import type { Palette } from "./shapes";
import type { Sketch } from "./sketch";

const SIDES = ["before", "after"] as const;

interface Props {
  sketch: Sketch;
  palette: Palette;
}

export function KeyPath({ sketch, palette }: Props) {
  const { key, kind, servers, ring } = sketch;
  const { position } = key[0];
  return (
    <>
      <div class="paths">
        {key.map(({ hashed, hash, point, bucket, down, owner }, side) => {
          const steps: [string, string | null][] = [
            ["hashed text", hashed === null ? "refused by the client" : hashed],
            ["hash", format("count", hash)],
            ["next point", format("count", point)],
            [kind === "modulo" ? "remainder" : "cell", format("count", bucket)],
            ["first choice, down", down],
          ];
          return (
            <div key={SIDES[side]} class="path" data-testid={`key-${SIDES[side]}`}>
              <b>{SIDES[side]}</b>
              <ol>
                {steps
                  .filter(([, value]) => value)
                  .map(([name, value]) => (
                    <li key={name}>
                      <small>{name}</small>
                      <span>{value}</span>
                    </li>
                  ))}
                <li>
                  <small>
                    server{side === 1 && (owner === key[0].owner ? ": it stays" : ": it moves")}
                  </small>
                  <strong>
                    <Swatch colour={palette.of(owner)} /> {servers[owner]?.label ?? "nowhere"}
                  </strong>
                </li>
              </ol>
            </div>
          );
        })}
      </div>
      {ring && position !== null && <CloseUp {...{ sketch, palette, position }} near={ring.near} />}
    </>
  );
}

type Near = NonNullable<Sketch["ring"]>["near"];

/** The stretch of the ring around the key, laid flat. */
function CloseUp({ sketch, palette, near, position }: Props & { near: Near; position: number }) {
  const [box, width] = useWidth();
  const [left, right] = [52, Math.max(width - 8, 52)];
  const share = (at: number) => Math.min(Math.max((at - near.from) / (near.to - near.from), 0), 1);
  const x = (at: number) => left + share(at) * (right - left);
  return (
    <div ref={box} class="close-up">
      <svg width="100%" height="136" role="img" aria-label="A close-up of the ring around the key">
        {near.spans.map((spans, index) => {
          const side = index as 0 | 1;
          const y = 44 + side * 54;
          return (
            <g key={SIDES[side]}>
              <text class="start" y={y + 9}>
                {SIDES[side]}
              </text>
              {spans.map(({ start, end, owner }) => {
                const fill = palette.of(owner, side);
                const label = sketch.servers[owner]?.label ?? "";
                const room = x(end) - x(start);
                return (
                  <g key={end}>
                    <rect
                      x={x(start)}
                      y={y}
                      width={Math.max(room - 1, 0)}
                      height="10"
                      style={{ fill }}
                    />
                    {room > label.length * 7.5 && (
                      <text class="end" x={x(end) - 2} y={y + 30}>
                        {label}
                      </text>
                    )}
                  </g>
                );
              })}
              {spans
                .filter(({ end }) => end <= near.to && end < 1)
                .map(({ end, owner }) => (
                  <circle
                    key={end}
                    class="point"
                    cx={x(end)}
                    cy={y + 5}
                    r="8"
                    style={{ fill: palette.of(owner, side) }}
                  />
                ))}
              <path
                class="needle"
                d={`M${x(position)} ${y - 11}H${Math.max(x(spans.find(({ end }) => end > position)?.end ?? position), x(position))}m-5 -4l5 4l-5 4`}
              />
            </g>
          );
        })}
        <path class="needle" d={`M${x(position)} 20V108`} />
        <circle class="pin" cx={x(position)} cy="14" r="6" />
        <text
          class={share(position) > 0.5 ? "end" : "start"}
          x={x(position) + (share(position) > 0.5 ? -14 : 14)}
          y="18"
        >
          the key's hash
        </text>
      </svg>
      <p class="soft">
        A close-up of {format("ratio", near.to - near.from)} of the ring, with a dot wherever one
        server's arc ends.
      </p>
    </div>
  );
}

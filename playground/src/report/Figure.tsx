import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { saveFigure } from "./download";
import type { LegendEntry } from "./palette";

export function Swatch({ colour, dashes }: Omit<LegendEntry, "label">) {
  return (
    <svg class="swatch" width={dashes ? 22 : 12} height="12" aria-hidden="true">
      {dashes ? (
        <path d="M0 6h22" style={{ stroke: colour }} stroke-width="2.5" stroke-dasharray={dashes} />
      ) : (
        <rect width="12" height="12" rx="3" style={{ fill: colour }} />
      )}
    </svg>
  );
}

export function Download(props: { title: string; kind: string; onClick: () => void }) {
  const label = `Download ${props.title} as ${props.kind}`;
  return (
    <button type="button" class="quiet" aria-label={label} onClick={props.onClick}>
      ↓ {props.kind}
    </button>
  );
}

interface FigureProps {
  title: string;
  legend?: LegendEntry[];
  children: ComponentChildren;
}

/** A titled drawing that can be downloaded. */
export function Figure({ title, legend = [], children }: FigureProps) {
  const figure = useRef<HTMLElement>(null);
  const download = () => figure.current && saveFigure(title, figure.current);
  return (
    <figure class="figure" ref={figure}>
      <figcaption class="row apart">
        <h3>{title}</h3>
        <Download title={title} kind="SVG" onClick={download} />
      </figcaption>
      <div class="drawing">{children}</div>
      {legend.length > 0 && (
        <ul class="legend">
          {legend.map((entry) => (
            <li key={entry.label}>
              <Swatch {...entry} />
              {entry.label}
            </li>
          ))}
        </ul>
      )}
    </figure>
  );
}

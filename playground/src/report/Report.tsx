// The parts of any report's view.

import type { Block, View } from "memtwin-wasm";
import { Fold, Scroller } from "../ui/layout";
import { DataTable } from "./DataTable";

export function blocksOf<Kind extends Block["kind"]>(view: View, kind: Kind) {
  return view.blocks.filter(
    (block): block is Extract<Block, { kind: Kind }> => block.kind === kind,
  );
}

export function Headline({ view }: { view: View }) {
  return (
    <p class="headline" data-testid="headline">
      {view.headline}
    </p>
  );
}

export function Figures({ figures }: { figures: View["summary"] }) {
  if (figures.length === 0) return null;
  return (
    <dl class="figures">
      {figures.map(({ label, value }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  return (
    <>
      {warnings.map((warning) => (
        <p key={warning} class="note">
          {warning}
        </p>
      ))}
    </>
  );
}

export function Summary({ view }: { view: View }) {
  return (
    <>
      <Headline view={view} />
      <Figures figures={view.summary} />
      <Warnings warnings={view.warnings} />
    </>
  );
}

export function Listing({ label, text }: { label: string; text: string }) {
  return (
    <Scroller label={label} class="code">
      <pre>{text}</pre>
    </Scroller>
  );
}

export function Tables({ view }: { view: View }) {
  return (
    <>
      {blocksOf(view, "table").map((table) => (
        <DataTable key={table.title} table={{ ...table, title: table.title || view.title }} />
      ))}
    </>
  );
}

/** Every table, and what was taken for granted, folded away. */
export function Details({ view }: { view: View }) {
  return (
    <Fold title="Tables and assumptions">
      <Tables view={view} />
      <ul class="assumed">
        {view.assumptions.map((assumption) => (
          <li key={assumption}>{assumption}</li>
        ))}
      </ul>
    </Fold>
  );
}

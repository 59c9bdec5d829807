import type { Table, Unit } from "memtwin-wasm";
import { useState } from "preact/hooks";
import { Scroller } from "../ui/layout";
import { saveTable } from "./download";
import { Download } from "./Figure";
import { format } from "./format";

const PAGE_ROWS = 100;

export function tableOf(title: string, columns: [string, Unit][], rows: unknown[][]): Table {
  const named = ([label, unit]: [string, Unit]) => ({
    name: label.toLowerCase().replaceAll(" ", "_"),
    label,
    unit,
  });
  return { title, columns: columns.map(named), rows, terminal_rows: null };
}

export function TableHeading({ table }: { table: Table }) {
  return (
    <div class="row apart">
      <h3>{table.title}</h3>
      <Download title={table.title} kind="CSV" onClick={() => saveTable(table)} />
    </div>
  );
}

export function DataTable({ table }: { table: Table }) {
  const [shown, setShown] = useState(PAGE_ROWS);
  const { title, columns, rows } = table;
  const kinds = columns.map(({ unit }) => (unit === "text" ? undefined : "number"));
  return (
    <div>
      <TableHeading table={table} />
      <Scroller label={title}>
        <table>
          <thead>
            <tr>
              {columns.map(({ name, label }, index) => (
                <th key={name} scope="col" class={kinds[index]}>
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row, number) => (
              <tr key={number}>
                {columns.map(({ name, unit }, index) => (
                  <td key={name} class={kinds[index]}>
                    {format(unit, row[index])}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {rows.length > shown && (
          <button type="button" class="quiet" onClick={() => setShown(shown * 4)}>
            Show more of {format("count", rows.length)} rows
          </button>
        )}
      </Scroller>
    </div>
  );
}

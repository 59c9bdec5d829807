import type { ValueOf } from "../../engine/tasks";
import { TableHeading, tableOf } from "../../report/DataTable";
import { Swatch } from "../../report/Figure";
import { format } from "../../report/format";
import { colour } from "../../report/palette";
import { Scroller } from "../../ui/layout";

export interface Named {
  letter: string;
  client: string;
  options: string;
}

interface Props {
  names: Named[];
  survey: ValueOf<"survey">;
}

export function Name({ letter, client, options }: Named) {
  return (
    <span class="service">
      <span class="letter">{letter}</span>
      <span>
        {client} {options && <small>{options}</small>}
      </span>
    </span>
  );
}

const inFull = ({ client, options }: Named) => `${client} ${options}`.trim();

/** The clients, grouped by the server on which they put the key. */
export function Homes({ names, survey }: Props) {
  const homes = [...new Map(survey.places.map(({ index, server }) => [index, server]))];
  const rows = survey.places.map(({ hash, server }, at) => [
    inFull(names[at] as Named),
    hash,
    server,
  ]);
  const title =
    homes.length === 1 ? "All put it on one server" : `It has ${homes.length} different homes`;
  const table = tableOf(
    title,
    [
      ["Client", "text"],
      ["Hash", "count"],
      ["Server", "text"],
    ],
    rows,
  );
  return (
    <div>
      <TableHeading table={table} />
      <ul class="homes">
        {homes
          .sort(([a], [b]) => a - b)
          .map(([index, server]) => (
            <li key={index}>
              <strong>
                <Swatch colour={index < 0 ? "var(--down)" : colour(index)} /> {server ?? "nowhere"}
              </strong>
              {names
                .filter((_, at) => survey.places[at]?.index === index)
                .map((name) => (
                  <Name key={name.letter} {...name} />
                ))}
            </li>
          ))}
      </ul>
    </div>
  );
}

export function Pairs(props: Props & { pair: number[]; onPick: (pair: number[]) => void }) {
  const { names, survey, pair, onPick } = props;
  const rows = names.flatMap((a, row) =>
    names.slice(0, row).map((b, column) => [inFull(b), inFull(a), survey.differing[row]?.[column]]),
  );
  const title = "Share of keys placed differently";
  const table = tableOf(
    title,
    [
      ["A", "text"],
      ["B", "text"],
      ["Differing", "ratio"],
    ],
    rows,
  );
  return (
    <div>
      <TableHeading table={table} />
      <Scroller label={title}>
        <table class="pairs">
          <thead>
            <tr>
              <th scope="col">Client</th>
              {names.map(({ letter }) => (
                <th key={letter} scope="col">
                  <span class="letter">{letter}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {names.map((name, row) => (
              <tr key={name.letter}>
                <th scope="row">
                  <Name {...name} />
                </th>
                {names.map((other, column) => {
                  const share = survey.differing[row]?.[column];
                  const text = share === 0 ? "agree" : format("ratio", share);
                  return (
                    <td key={other.letter}>
                      {row !== column && (
                        <button
                          type="button"
                          class={share === 0 ? "agree" : undefined}
                          aria-label={`${name.letter} and ${other.letter}: ${text}`}
                          aria-pressed={pair[0] === row && pair[1] === column}
                          onClick={() => onPick([row, column])}
                        >
                          {text}
                        </button>
                      )}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
    </div>
  );
}

import type { Table } from "memtwin-wasm";
import { format } from "./format";

function save(title: string, ending: string, type: string, text: string): void {
  const link = document.createElement("a");
  link.download = `${
    title
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "memtwin"
  }.${ending}`;
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function csvCell(cell: unknown): string {
  if (typeof cell === "number" || typeof cell === "boolean") return String(cell);
  // A spreadsheet would run a key that starts like a formula.
  const text = format("text", cell).replace(/^[=+\-@\t\r]/, "'$&");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function saveTable({ title, columns, rows }: Table): void {
  const lines = [columns.map((column) => column.name), ...rows].map((row) =>
    row.map(csvCell).join(","),
  );
  save(title, "csv", "text/csv", `${lines.join("\r\n")}\r\n`);
}

const PAINT = [
  "fill",
  "stroke",
  "stroke-width",
  "opacity",
  "font-size",
  "font-weight",
  "text-anchor",
];
const LEGEND_LINE = 20;

/** A copy that carries what the page's style sheets gave it. */
function painted(source: SVGSVGElement): SVGSVGElement {
  const copy = source.cloneNode(true) as SVGSVGElement;
  const copies = [copy, ...copy.querySelectorAll("*")];
  for (const [index, element] of [source, ...source.querySelectorAll("*")].entries()) {
    const style = getComputedStyle(element);
    copies[index]?.removeAttribute("style");
    for (const name of PAINT) copies[index]?.setAttribute(name, style.getPropertyValue(name));
  }
  return copy;
}

function element(name: string, attributes: object, ...children: (Node | string)[]): Element {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) made.setAttribute(attribute, value);
  made.append(...children);
  return made;
}

/** Saves a figure's drawings as they are laid out, with its title above and its legend below. */
export function saveFigure(title: string, figure: HTMLElement): void {
  const frame = (figure.querySelector(".drawing") as HTMLElement).getBoundingClientRect();
  const { color, backgroundColor } = getComputedStyle(figure);
  const [left, top] = [16, 40];
  const parts = [element("text", { x: left, y: 24, "font-weight": 600 }, title)];
  const place = (source: SVGSVGElement, x: number, y: number) => {
    const { width, height } = source.getBoundingClientRect();
    const copy = painted(source);
    for (const [name, value] of Object.entries({ x, y, width, height, overflow: "visible" })) {
      copy.setAttribute(name, String(value));
    }
    parts.push(copy);
  };
  for (const drawing of figure.querySelectorAll<SVGSVGElement>(".drawing svg")) {
    const { x, y } = drawing.getBoundingClientRect();
    place(drawing, left + x - frame.x, top + y - frame.y);
  }
  let bottom = top + frame.height;
  for (const entry of figure.querySelectorAll(".legend li")) {
    bottom += LEGEND_LINE;
    place(entry.querySelector("svg") as SVGSVGElement, left, bottom - 11);
    parts.push(element("text", { x: left + 28, y: bottom }, entry.textContent ?? ""));
  }
  const size = { width: frame.width + 2 * left, height: bottom + left };
  const page = element(
    "svg",
    { ...size, fill: color, "font-family": "Inter, system-ui, sans-serif", "font-size": 13 },
    element("rect", { ...size, fill: backgroundColor }),
    ...parts,
  );
  save(title, "svg", "image/svg+xml", new XMLSerializer().serializeToString(page));
}

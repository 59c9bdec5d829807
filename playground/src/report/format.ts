// Numbers as the command line writes them.

import type { Unit } from "memtwin-wasm";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function significant(number: number): string {
  return (Math.abs(number) >= 100 ? WHOLE : SIGNIFICANT).format(number);
}

/** Only exactly none or all shows as 0% or 100%. */
function percent(share: number): string {
  if (share === 0 || share === 1) return `${share * 100}%`;
  const fromEdge = Math.min(Math.abs(share), Math.abs(1 - share));
  const decimals = 1 + [1e-2, 1e-4, 1e-5, 1e-6].filter((near) => fromEdge < near).length;
  return `${(share * 100).toFixed(decimals)}%`;
}

function bytes(number: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(number), 1)) / 10), 5);
  return `${significant(number / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function seconds(number: number): string {
  const twoUnits = (large: number, largeName: string, small: number, smallName: string) => {
    const whole = Math.round(number);
    const rest = Math.floor((whole % large) / small);
    return `${Math.floor(whole / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
  };
  if (number > 0 && number < 1) return `${significant(number * 1000)} ms`;
  if (number < 120) return `${significant(number)} s`;
  if (number < 3600) return twoUnits(60, "min", 1, "s");
  return number < 172_800 ? twoUnits(3600, "h", 60, "min") : twoUnits(86_400, "d", 3600, "h");
}

const FORMATS: Record<Unit, (number: number) => string> = {
  text: String,
  count: WHOLE.format,
  number: significant,
  ratio: percent,
  bytes,
  seconds,
  per_second: (number) => `${significant(number)}/s`,
};

export function format(unit: Unit, cell: unknown): string {
  if (typeof cell === "number") return FORMATS[unit](cell);
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (typeof cell !== "object" || cell === null) return String(cell ?? "");
  const parts = Object.entries(cell).map(
    ([name, part]) => (Array.isArray(cell) ? "" : `${name}=`) + format(unit, part),
  );
  return parts.join(", ");
}

export function plural(count: number, noun: string): string {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Okabe and Ito's colours, which colour-blind readers can tell apart; see base.css. */
export const COLOURS = 8;

export function colour(index: number): string {
  return `var(--series-${index % COLOURS})`;
}

/** Lines differ in their dashes too, so that colour is never the only sign. */
export function dashes(index: number): string {
  return ["none", "7 3", "2 3", "10 3 2 3"][index % 4] as string;
}

export interface LegendEntry {
  label: string;
  colour: string;
  /** Set for a line. */
  dashes?: string;
}

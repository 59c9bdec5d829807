import { useLayoutEffect, useState } from "preact/hooks";

const STORED = "memtwin-theme";

/** Follows the system until it is pressed. */
export function ThemeButton() {
  const [chosen, choose] = useState(() => localStorage.getItem(STORED));
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useLayoutEffect(() => {
    if (!chosen) return;
    document.documentElement.dataset.theme = chosen;
    localStorage.setItem(STORED, chosen);
  }, [chosen]);
  const other = dark ? "light" : "dark";
  return (
    <button type="button" aria-label={`Use the ${other} theme`} onClick={() => choose(other)}>
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
      </svg>
    </button>
  );
}

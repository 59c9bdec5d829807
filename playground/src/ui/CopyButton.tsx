import { useState } from "preact/hooks";

const SHOWN_MS = 1500;

export function CopyButton({
  label,
  text,
}: {
  label: string;
  text: () => Promise<string> | string;
}) {
  const [outcome, setOutcome] = useState("");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(await text());
      setOutcome("Copied");
    } catch {
      setOutcome("The browser refused");
    }
    setTimeout(() => setOutcome(""), SHOWN_MS);
  };
  return (
    <button type="button" onClick={copy} aria-live="polite">
      {outcome || label}
    </button>
  );
}

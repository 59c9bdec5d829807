import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Scroller } from "../../ui/layout";
import type { Entry } from "./script";

interface Props {
  entries: Entry[];
  replies: string[];
  onLines: (lines: string[]) => void;
}

export function Terminal({ entries, replies, onLines }: Props) {
  const [draft, setDraft] = useState("");
  const recalled = useRef(0);
  const log = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    log.current?.parentElement?.scrollTo({ top: log.current.scrollHeight });
  }, [replies]);

  const send = (text: string) => {
    onLines(text.replace(/\r?\n$/, "").split(/\r?\n/));
    setDraft("");
    recalled.current = 0;
  };
  const recall = (event: KeyboardEvent) => {
    const move = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const lines = entries.flatMap((entry) => ("line" in entry ? [entry.line] : []));
    recalled.current = Math.min(Math.max(recalled.current + move, 0), lines.length);
    setDraft(lines[lines.length - recalled.current] ?? "");
  };
  const paste = (event: ClipboardEvent) => {
    const text = event.clipboardData?.getData("text") ?? "";
    if (!text.includes("\n")) return;
    event.preventDefault();
    send(draft + text);
  };
  return (
    <div class="terminal">
      <Scroller label="Commands and replies">
        <div ref={log} role="log">
          {entries.map((entry, index) =>
            "line" in entry ? (
              <div key={index}>
                <pre class="sent">{entry.line}</pre>
                <pre class="reply">{replies[index]}</pre>
              </div>
            ) : (
              <pre key={index} class="aside">
                {replies[index]}
              </pre>
            ),
          )}
        </div>
      </Scroller>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          send(draft);
        }}
      >
        <input
          type="text"
          aria-label="Command"
          placeholder="get greeting"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
          onKeyDown={recall}
          onPaste={paste}
        />
        <button type="submit" class="primary">
          Send
        </button>
      </form>
    </div>
  );
}

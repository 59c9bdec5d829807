import { useRef, useState } from "preact/hooks";
import { CopyButton } from "./CopyButton";
import { type Spellings, spell } from "./code";
import { Segments } from "./fields";
import { Scroller } from "./layout";

/** The code for the request behind a result, once there is one. */
export function CopyRequest({ operation, request }: { operation: string; request?: object }) {
  return request ? <CopyAs spellings={() => spell(operation, request)} /> : null;
}

export function CopyAs({ spellings }: { spellings: () => Spellings }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [all, setAll] = useState<Spellings>({});
  const [language, setLanguage] = useState("Python");
  const open = () => {
    setAll(spellings());
    dialog.current?.showModal();
  };
  const code = all[language] ?? "";
  return (
    <>
      <button type="button" class="quiet" onClick={open}>
        Copy as…
      </button>
      <dialog ref={dialog} aria-label="Copy as code">
        <div class="stack">
          <div class="row apart">
            <b>Run this yourself</b>
            <button type="button" class="quiet" onClick={() => dialog.current?.close()}>
              Close
            </button>
          </div>
          <div class="row apart">
            <Segments
              label="Language"
              choices={Object.keys(all)}
              value={language}
              onChange={setLanguage}
            />
            <CopyButton label="Copy" text={() => code} />
          </div>
          <Scroller label={`${language} code`} class="code">
            <pre>{code}</pre>
          </Scroller>
        </div>
      </dialog>
    </>
  );
}

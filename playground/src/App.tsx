import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { pack, unpack } from "./link";
import { CopyButton } from "./ui/CopyButton";
import { ThemeButton } from "./ui/ThemeButton";
import { VIEWS, type ViewEntry, type ViewModule } from "./views";

/** Browsers limit how often a page may rewrite its address. */
const LINK_DELAY_MS = 200;
const DAMAGED = "This link is damaged, perhaps cut short in copying. Here is the usual start.";

interface Place {
  entry: ViewEntry;
  view: ViewModule;
  state: object;
}

async function linkTo({ entry, view, state }: Place): Promise<string> {
  const packed = state === view.initial ? "" : `/${await pack(state)}`;
  return new URL(`#${entry.name}${packed}`, location.href).href;
}

export function App() {
  const [place, setPlace] = useState<Place>();
  const [notice, setNotice] = useState("");
  const left = useRef(new Map<string, object>()).current;
  const main = useRef<HTMLElement>(null);
  const opening = useRef(false);

  useEffect(() => {
    const open = async () => {
      const { hash } = location;
      const [name, packed] = hash.slice(1).split("/");
      const named = VIEWS.find((entry) => entry.name === name);
      const entry = named ?? VIEWS[0];
      const view = await entry.load();
      const state = packed
        ? await unpack(packed, view.initial).catch(() => undefined)
        : (left.get(entry.name) ?? view.initial);
      if (hash !== location.hash) return;
      setNotice(!state || (name && !named) ? DAMAGED : "");
      setPlace({ entry, view, state: state ?? view.initial });
      document.title = `${entry.label} · memtwin playground`;
    };
    const follow = () => {
      opening.current = true;
      open()
        .catch(() => setNotice("This view could not be loaded. Check the connection and reload."))
        .finally(() => {
          opening.current = false;
        });
    };
    follow();
    addEventListener("hashchange", follow);
  }, []);

  useEffect(() => {
    if (!place) return;
    left.set(place.entry.name, place.state);
    let current = true;
    const timer = setTimeout(async () => {
      const link = await linkTo(place);
      if (current && !opening.current) history.replaceState(null, "", link);
    }, LINK_DELAY_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [place]);

  // A link can be whole and still hold a state that its view cannot draw.
  useErrorBoundary((error) => {
    if (!place || place.state === place.view.initial) throw error;
    setNotice(DAMAGED);
    setPlace({ ...place, state: place.view.initial });
  });

  const update = (change: object) =>
    setPlace((now) => now && { ...now, state: { ...now.state, ...change } });

  return (
    <>
      <header class="top">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the view
        </button>
        <a class="brand" href="#ring">
          <img src="icon.svg" alt="" width="22" height="22" />
          memtwin
        </a>
        <nav aria-label="Views">
          {VIEWS.map(({ name, label }) => (
            <a key={name} href={`#${name}`} aria-current={place?.entry.name === name && "page"}>
              {label}
            </a>
          ))}
        </nav>
        <div class="row">
          {place && <CopyButton label="Copy link" text={() => linkTo(place)} />}
          <ThemeButton />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {notice && (
          <p class="note bad" role="alert">
            {notice}
          </p>
        )}
        {place && (
          <>
            <h1>{place.entry.question}</h1>
            <place.view.Page key={place.entry.name} state={place.state as never} update={update} />
          </>
        )}
      </main>
      <footer>
        Everything runs in this browser. Your servers, keys and traces never leave it.
      </footer>
    </>
  );
}

// A view's state in the URL's fragment, which a browser never sends: `#ring/<gzip in base64url>`.
// gzip's checksum tells a damaged link from a whole one.

const MAX_STATE_BYTES = 4 << 20;

export async function pack(state: object): Promise<string> {
  const zipped = new Blob([JSON.stringify(state)])
    .stream()
    .pipeThrough(new CompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(zipped).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/** The state in `text`. It throws unless that is whole, and shaped like `model`. */
export async function unpack(text: string, model: object): Promise<object> {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  let length = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      length += chunk.length;
      if (length > MAX_STATE_BYTES) throw new Error("the link is too large");
      output.enqueue(chunk);
    },
  });
  const json = new Blob([Uint8Array.from(binary, (letter) => letter.charCodeAt(0))])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"))
    .pipeThrough(limit);
  const state = await new Response(json).json();
  if (!fits(state, model)) throw new Error("the link is not of this view");
  return state;
}

function fits(value: unknown, model: unknown): boolean {
  if (Array.isArray(model)) {
    return (
      Array.isArray(value) &&
      value.every((item) => item !== null && typeof item === typeof model[0])
    );
  }
  if (typeof model !== "object" || model === null) return typeof value === typeof model;
  if (typeof value !== "object" || value === null) return false;
  // A client's options differ from one client to the next.
  return Object.entries(model).every(([name, part]) =>
    fits(Reflect.get(value, name), name === "options" ? {} : part),
  );
}

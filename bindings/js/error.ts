/** Bad input, with a stable `code` and the place at fault. */
export class MemtwinError extends Error {
  override readonly name = "MemtwinError";
  /** The kind of error, such as `unknown_name` or `truncated_input`. */
  readonly code: string = "invalid_request";
  /** The message without its place. */
  readonly reason: string = "";
  /** The path of the request field at fault, such as `fleet.servers[1].port`. */
  readonly field: string | null = null;
  readonly file: string | null = null;
  readonly line: number | null = null;
  /** The byte at fault, counted after decompression. */
  readonly offset: number | null = null;
}

export function inField(field: string, reason: string): MemtwinError {
  return Object.assign(new MemtwinError(`${field}: ${reason}`), { field, reason });
}

/** The core throws its errors as JSON. Anything else is passed on as it is. */
export function translated(thrown: unknown): unknown {
  const message = (thrown as Error | undefined)?.message;
  if (typeof message !== "string" || !message.startsWith('{"code":')) return thrown;
  const { message: text, ...details } = JSON.parse(message);
  return Object.assign(new MemtwinError(text), details);
}

export function calling<Result>(action: () => Result): Result {
  try {
    return action();
  } catch (thrown) {
    throw translated(thrown);
  }
}

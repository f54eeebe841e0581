/** Thrown only by the calls that lock the user's own data. */
export type LockErrorCode = "version_conflict" | "missing_rows";

export type ErrorCode =
  | "invalid_request"
  | "not_migrated"
  | "cursor_expired"
  | "busy"
  | "timeout"
  | "deadlock"
  | "unavailable"
  | "outcome_unknown"
  | "internal"
  | LockErrorCode;

const BRAND = Symbol.for("stockgate.error");

/** Everything Stockgate throws. The message is one line, and holds no SQL and no password. */
export class StockgateError extends Error {
  override readonly name = "StockgateError";
  readonly code: ErrorCode;
  /** For `invalid_request`: the input that broke a rule, such as `lines[0].quantity`. */
  readonly field?: string;
  /** For `missing_rows`: the ids that have no row, as they were given. */
  declare readonly missing?: readonly unknown[];

  constructor(
    code: ErrorCode,
    message: string,
    options: { field?: string; missing?: readonly unknown[]; cause?: unknown } = {},
  ) {
    super(message, options);
    this.code = code;
    if (options.field !== undefined) this.field = options.field;
    if (options.missing !== undefined) this.missing = options.missing;
  }

  /** A program may load both the ES module and the CommonJS build, and an error of one is an instance of both. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: A subclass inherits this method, and keeps the ordinary test.
    return this === StockgateError ? value instanceof Error && BRAND in value : super[Symbol.hasInstance](value);
  }
}
Object.defineProperty(StockgateError.prototype, BRAND, { value: true });

/** `rule` continues a sentence that starts with the field's name. */
export function invalidRequest(field: string, rule: string): StockgateError {
  return new StockgateError("invalid_request", `${field} ${rule}`, { field });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` that Node and the drivers put on their errors. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

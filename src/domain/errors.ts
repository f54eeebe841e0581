export type ErrorCode =
  "invalid_request" | "not_migrated" | "busy" | "deadlock" | "unavailable" | "outcome_unknown" | "internal";

/** Everything Stockgate throws. The message is one line, and holds no SQL and no password. */
export class StockgateError extends Error {
  override readonly name = "StockgateError";
  readonly code: ErrorCode;
  /** For `invalid_request`: the input that broke a rule, such as `lines[0].quantity`. */
  readonly field?: string;

  constructor(code: ErrorCode, message: string, options: { field?: string; cause?: unknown } = {}) {
    super(message, options);
    this.code = code;
    if (options.field !== undefined) this.field = options.field;
  }
}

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

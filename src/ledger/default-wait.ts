/** Apart from the other values, since the client needs it and must not load Zod. */
export const DEFAULT_WAIT_MS = 3_000;

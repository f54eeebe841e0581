import { type ErrorCode, invalidRequest } from "../../ledger/errors.js";

// What the client shares with the service. The client's bundle takes this file, so it imports no server code.

/** What the client knows of an operation. `args` is how many it takes, which leaves out `tx` and `write`. */
export type CallRules = { args: number; writes?: true; long?: true };

export const MAX_BATCH_CALLS = 500;

export type RemoteErrorCode = ErrorCode | "unauthorized" | "forbidden";

/** One line of a batch's reply. `result` is what the library returns, so it may be a refusal. */
export type BatchAnswer = { index: number } & (
  | { result: unknown }
  | { error: { code: RemoteErrorCode; message: string; field?: string | undefined } }
);

/** Refuses an argument beyond the `count` that the call takes, since ignoring a `{ tx }` would outlive its rollback. */
export function ownArguments(call: string, count: number, given: unknown[]): unknown[] {
  const [first, index, list] = given;
  // `ids.map(gateway.release)` also passes an index and the list, which mean nothing.
  if (given.length === 3 && typeof index === "number" && Array.isArray(list) && list[index] === first) return [first];
  if (given.length > count && given.slice(count).some((arg) => arg !== undefined && arg !== null)) {
    const advice = "Only the library's calls on a reservation take tx or write";
    throw invalidRequest("options", `are more than ${call} takes. ${advice}`);
  }
  return given;
}

import type { ErrorCode } from "../ledger/errors.js";
import { invalidRequest } from "../ledger/errors.js";

/** Who may make a call. The role `support` may make any that does not write. */
export type Access = "anyone" | "shop" | "admin";

export type CallRules = {
  access: Access;
  args: 0 | 1 | 2 | 3;
  writes: boolean;
  /** An admin write with no events. The last argument of every other takes `actor`. */
  eventless?: true;
  /** A read that is a sign of life, unless its last argument says `peek`. */
  polls?: true;
  /** A write that may rightly take minutes, so its silence does not mean that it was lost. */
  long?: true;
};

/**
 * The library's calls that a batch can carry, by their paths in the gateway. `args` is how many arguments each takes
 * from outside, which leaves out `tx` and `write`.
 */
export const REMOTE_CALLS = {
  reserve: { access: "shop", args: 1, writes: true },
  confirm: { access: "shop", args: 2, writes: true },
  release: { access: "shop", args: 1, writes: true },
  extend: { access: "shop", args: 2, writes: true },
  amend: { access: "shop", args: 2, writes: true },
  refund: { access: "admin", args: 2, writes: true },
  "items.create": { access: "admin", args: 1, writes: true },
  "items.get": { access: "shop", args: 1, writes: false },
  "items.getMany": { access: "shop", args: 1, writes: false },
  "items.list": { access: "shop", args: 1, writes: false },
  "items.update": { access: "admin", args: 2, writes: true },
  "items.adjust": { access: "admin", args: 2, writes: true },
  "items.setStock": { access: "admin", args: 2, writes: true },
  "items.audit": { access: "admin", args: 1, writes: false },
  "items.rebalance": { access: "admin", args: 1, writes: true, eventless: true },
  "items.cancel": { access: "admin", args: 2, writes: true, long: true },
  "items.reopen": { access: "admin", args: 2, writes: true },
  "items.archive": { access: "admin", args: 2, writes: true, long: true },
  "items.units": { access: "shop", args: 1, writes: false },
  "items.availability": { access: "shop", args: 1, writes: false },
  "queues.create": { access: "admin", args: 1, writes: true },
  "queues.get": { access: "shop", args: 1, writes: false },
  "queues.list": { access: "shop", args: 1, writes: false },
  "queues.update": { access: "admin", args: 2, writes: true },
  "queues.join": { access: "shop", args: 2, writes: true },
  "queues.entry": { access: "shop", args: 3, writes: false, polls: true },
  "queues.entryByToken": { access: "shop", args: 2, writes: false, polls: true },
  "queues.leave": { access: "shop", args: 2, writes: true },
  "queues.audit": { access: "admin", args: 1, writes: false },
  "reservations.get": { access: "shop", args: 1, writes: false },
  "reservations.list": { access: "admin", args: 1, writes: false },
  "reservations.history": { access: "admin", args: 1, writes: false },
  "reservations.find": { access: "admin", args: 1, writes: false },
  "reservations.toPayBack": { access: "admin", args: 1, writes: false },
  "reservations.settle": { access: "admin", args: 2, writes: true },
  "users.erase": { access: "admin", args: 2, writes: true, long: true },
  prune: { access: "admin", args: 1, writes: true, long: true },
  "consumers.list": { access: "admin", args: 0, writes: false },
  "consumers.remove": { access: "admin", args: 2, writes: true, eventless: true },
  "webhooks.listSetAside": { access: "admin", args: 2, writes: false },
  "webhooks.resend": { access: "admin", args: 2, writes: true, eventless: true },
  "events.list": { access: "admin", args: 1, writes: false },
} as const satisfies Record<string, CallRules>;

export type RemoteCall = keyof typeof REMOTE_CALLS;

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

import { z } from "zod";
import { invalidRequest } from "../../ledger/errors.js";
import { parse } from "../../ledger/parse.js";
import { key as keyRule } from "../../ledger/values.js";
import type { Callback } from "../../platform/mysql/user/run-callback.js";
import { requireCallback } from "./arguments.js";
import { DEFAULT_KEEP_MS, onceOptions } from "./lock-options.js";
import { storeResult } from "./lock-queries.js";
import { digestOf, type Locker } from "./locker.js";
import { lockKeys } from "./named-keys.js";

const MAX_RESULT_BYTES = 1024 * 1024;

export type OnceResult<Value> = { value: Value; replayed: boolean };

const plainJson: z.ZodType = z.lazy(() =>
  z.union([
    z.string(),
    z.number(),
    z.boolean(),
    z.null(),
    z.array(plainJson),
    z.record(z.string(), plainJson.optional()),
  ]),
);

/** Refuses what JSON would change, such as a Date or NaN, since a replay must get what the first caller got. */
function toStored(value: unknown): string {
  try {
    // In an object, so that a callback may return nothing.
    const text = JSON.stringify({ value });
    if (Buffer.byteLength(text) <= MAX_RESULT_BYTES && plainJson.safeParse({ value }).success) return text;
  } catch {
    // A bigint, or a value that contains itself.
  }
  throw invalidRequest("callback", "must return plain JSON values, at most 1 MiB as JSON. It was rolled back");
}

/** The result is kept in the row that is the lock, so it commits with the callback's writes or not at all. */
export function once<Value>(
  locker: Locker,
  given: unknown,
  callback: Callback<Value>,
  givenOptions: unknown,
): Promise<OnceResult<Value>> {
  const text = parse(keyRule, given, "key");
  requireCallback(callback);
  const options = parse(onceOptions, givenOptions ?? {}, "options");
  const key = { key: text, digest: digestOf("once", text) };
  return locker.run(
    {
      call: "once",
      defaultName: "once",
      field: "key",
      digests: [key.digest],
      take: (session, waitLeftMs, beforeWrite) => lockKeys(session, [key], waitLeftMs ?? (() => 0), beforeWrite),
      async work(tx, [earlier], context) {
        if (earlier) return { value: JSON.parse(earlier).value, replayed: true };
        const stored = toStored(await callback(tx, context));
        await tx.execute(storeResult(key, stored, options.keepMs ?? DEFAULT_KEEP_MS));
        return { value: JSON.parse(stored).value, replayed: false };
      },
    },
    options,
  );
}

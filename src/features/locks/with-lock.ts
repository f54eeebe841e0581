import { parse } from "../../ledger/parse.js";
import { key as keyRule } from "../../ledger/values.js";
import type { Callback } from "../../platform/mysql/user/run-callback.js";
import { oneOrMany, parseOptions, requireCallback } from "./arguments.js";
import { digestOf, type Locker } from "./locker.js";
import { lockKeys } from "./named-keys.js";

const MAX_KEYS = 100;

export function withLock<Result>(
  locker: Locker,
  keyOrKeys: unknown,
  callback: Callback<Result>,
  options: unknown,
): Promise<Result> {
  const given = oneOrMany(keyOrKeys, { field: "key", most: MAX_KEYS }, (key, field) => parse(keyRule, key, field));
  requireCallback(callback);
  const keys = Array.from(new Set(given), (key) => ({ key, digest: digestOf("key", key) }));
  keys.sort((a, b) => (a.digest < b.digest ? -1 : 1));
  return locker.run(
    {
      call: "withLock",
      defaultName: "withLock",
      field: "key",
      digests: keys.map(({ digest }) => digest),
      take: (session, waitLeftMs, beforeWrite) =>
        waitLeftMs ? lockKeys(session, keys, waitLeftMs, beforeWrite) : Promise.resolve([]),
      work: (tx, _held, context) => callback(tx, context),
    },
    parseOptions(options),
  );
}

import { z } from "zod";
import { type WebhookSettings, webhookList } from "../features/feed/consumers.js";
import { lockMode } from "../features/locks/lock-options.js";
import type { Writer } from "../features/sales/types.js";
import { aFunction, fields, flag, oneOf, wholeNumber } from "../ledger/values.js";
import type { Logger } from "../platform/logger.js";
import type { LockMode, LockRecord } from "../platform/metrics/lock-record.js";
import type { MysqlTarget } from "../platform/mysql/target.js";
import type { AnySchema, Casing } from "../platform/mysql/user/user-drizzle.js";
import type { RedisTarget } from "../platform/redis/target.js";

export type MigrateOptions = {
  /** A `mysql://` URL that names the database, or mysql2's connection options. */
  mysql: MysqlTarget;
};

export type LockSettings<Schema extends AnySchema = AnySchema> = {
  /** How many callbacks run at once, apart from nested calls. Sales never use their connections. Default 10. */
  poolSize?: number | null | undefined;
  /** The mode of each lock name, for calls that give none. */
  modes?: Record<string, LockMode> | null | undefined;
  /** Gets a record of every attempt at a lock, when it has ended. */
  onRecord?: ((record: LockRecord) => unknown) | null | undefined;
  /** As given to `drizzle()`. It is what `tx.query` needs. */
  schema?: Schema | null | undefined;
  /** As given to `drizzle()`. */
  casing?: Casing | null | undefined;
};

export type WritersFor<Schema extends AnySchema> = Record<string, Writer<unknown, Schema>>;

/** The type of each writer's `data`, by its name. */
export type DataOf<Writers> = {
  [Name in keyof Writers]: Writers[Name] extends (tx: never, changes: infer Changes) => unknown
    ? Changes extends readonly { data: infer Data }[]
      ? Data
      : unknown
    : never;
};

export type GatewayOptions<Schema extends AnySchema = AnySchema, Writers = WritersFor<Schema>> = MigrateOptions & {
  /** A `redis://` URL, or ioredis's options. Without it there is no gate, counter or rebalancer; sales stay exact. */
  redis?: RedisTarget | null | undefined;
  /** Whether this process runs the expiry sweep and the rebalancer. At least one must. Default true. */
  jobs?: boolean | null | undefined;
  /** How many purchases may wait before the next is `busy`, and as many other writes. Default 10,000. */
  maxWaiting?: number | null | undefined;
  /** A pino logger, or anything like one. By default warnings and errors go to standard error. */
  logger?: Logger | null | undefined;
  /** For `withLock`, `lockRows`, `once` and `transition`. */
  locks?: LockSettings<Schema> | null | undefined;
  /** By name. A call that names one has your rows written in its own commit. Their `tx` follows `locks.schema`. */
  writers?: Writers | null | undefined;
  /** Endpoints to send events to. Of the processes that are given a name, one at a time sends. */
  webhooks?: readonly WebhookSettings[] | null | undefined;
};

/** A live pool or client has methods, and its fields are not options. */
function isUrlOrOptions(value: unknown): boolean {
  if (typeof value === "string") return true;
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function isLogger(value: unknown): boolean {
  return ["info", "warn", "error"].every((level) => typeof Object(value)[level] === "function");
}

const TARGET_RULE = "must be a URL, or an object of the driver's connection options";

export const gatewayOptions = fields({
  mysql: z.custom<MysqlTarget>(isUrlOrOptions, TARGET_RULE),
  redis: z.custom<RedisTarget>(isUrlOrOptions, TARGET_RULE).nullish(),
  jobs: flag.nullish(),
  maxWaiting: wholeNumber(1, 1_000_000).nullish(),
  logger: z.custom<Logger>(isLogger, "must have info, warn and error methods").nullish(),
  writers: z
    .record(z.string(), aFunction<Writer<unknown, AnySchema>>(), "must be an object with a function for each name")
    .nullish(),
  webhooks: webhookList.nullish(),
  locks: fields({
    poolSize: wholeNumber(1, 1000).nullish(),
    modes: z.record(z.string(), lockMode, "must be an object with a mode for each lock name").nullish(),
    onRecord: aFunction<(record: LockRecord) => unknown>().nullish(),
    schema: z.custom<AnySchema>((value) => typeof value === "object", "must be an object of Drizzle tables").nullish(),
    casing: oneOf("snake_case", "camelCase").nullish(),
  }).nullish(),
});

export const DEFAULT_MAX_WAITING = 10_000;
export const DEFAULT_LOCK_POOL_SIZE = 10;

export const standardErrorLogger: Logger = {
  info: () => {},
  warn: (_details, message) => console.warn(`stockgate: ${message}`),
  error: (_details, message) => console.error(`stockgate: ${message}`),
};

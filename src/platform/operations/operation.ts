import type { z } from "zod";
import type { Engine } from "../../engine/engine.js";
import type { ErrorCode } from "../../ledger/errors.js";
import { parse } from "../../ledger/parse.js";
import type { Refusal } from "../../ledger/refusals.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import type { ReadPacer } from "../read-pacer.js";
import type { Role } from "./roles.js";

/** What every `run` is given. Each feature adds its own parts to this interface. */
export interface Context {
  engine: Engine;
  pools: Record<"reads" | "longWork", ConnectionPool>;
  /** Each kind of read is paced apart, so that the feed waits behind no list, and a list behind no audit. */
  paces: Record<"lists" | "feed" | "audits", ReadPacer>;
}

/** `name` is the `field` of its errors, and its name in a route's path. */
export type Argument<Value = unknown> = { name: string; schema: z.ZodType<Value>; isOptional: boolean };

export function required<Value>(name: string, schema: z.ZodType<Value>): Argument<Value> {
  return { name, schema, isOptional: false };
}

/** If it is left out or null, `run` gets its parameter's default. */
export function optional<Value>(name: string, schema: z.ZodType<Value>): Argument<Value> {
  return { name, schema, isOptional: true };
}

/** Makes one of the gateway's calls, by its name, with the rights of the request's key. */
export type Call = (name: string, ...args: unknown[]) => Promise<unknown>;

/** The values in a request's path and query string. */
export type UrlFields = Record<string, unknown>;

type Success<Result> = Exclude<Result, null | { code: string }>;

/**
 * An argument that the path does not name is the query string of a GET, and else the body, less its `idempotencyKey`,
 * which is a header.
 */
export type Route<Args extends unknown[] = unknown[], Result = unknown> = {
  at: `${"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} /v1/${string}`;
  operationId: string;
  summary: string;
  status?: 201;
  /** The schema of a success's body. */
  result: z.ZodType;
  /** That body, if it is not the whole result. */
  body?(result: Success<Result>): unknown;
  /** A repeat is marked with a header. */
  replays?: true;
  /** The refusal to send when a read finds nothing. */
  missing?(...args: Args): Refusal;
  /** The body may be as large as a seating plan. */
  takesPlan?: true;
  etag?(result: Success<Result>): string;
  /** Finds the ETag at less cost than the result. */
  currentEtag?(call: Call, fields: UrlFields): Promise<string | undefined>;
  /** For a route whose URL does not map to the arguments: its query string, and how it gets its result. */
  query?: z.ZodType;
  answer?(call: Call, fields: UrlFields): Promise<unknown>;
};

/** A call that has no input to name its `actor` and `reason` in is `attributed`, and takes them among its options. */
type TakesOptions = boolean | "attributed";

/** All there is to know of one call. The library's method has the parameters and the result of `run`. */
export type Operation<
  Args extends unknown[] = unknown[],
  Result = unknown,
  Options extends TakesOptions = TakesOptions,
> = {
  /** The least role whose key may make the call. */
  role: Role;
  /** For a call that needs more with some input. It gets the arguments unchecked, so that a sale is checked only once. */
  roleFor?(...given: unknown[]): Role;
  writes: boolean;
  args: NoInfer<{ [At in keyof Args]-?: Argument<Args[At]> }>;
  run(context: Context, ...args: Args): Promise<Result>;
  /** Those that it can give, besides what any read or write can. */
  refusals?: readonly (Refusal["code"] | ErrorCode)[];
  route?: NoInfer<Route<Args, Result> | Route<Args, Result>[]>;
  /** In the library it also takes `{ tx }` or `{ write }`, which `run` gets as the context's `way`. */
  takesOptions?: Options;
  /** A write whose result has no `ok`, and so cannot be a refusal. */
  throwsBusy?: true;
  /** A write that may rightly take minutes, so its silence does not mean that it was lost. */
  long?: true;
  /** A read that is a sign of life, unless its last argument says `peek`. */
  polls?: true;
  /** Its result may be many megabytes. */
  readsPlan?: true;
  /** Neither a batch nor the client has it. */
  notInBatch?: true;
};

export function operation<Args extends unknown[], Result, Options extends TakesOptions = false>(
  declaration: Operation<Args, Result, Options>,
): Operation<Args, Result, Options> {
  return declaration;
}

/** Replaces each of `given` by its checked value. It is on the path of every sale, so it makes no new list. */
export function checkArguments({ args }: Operation, given: unknown[]): unknown[] {
  for (let at = 0; at < args.length; at++) {
    const { name, schema, isOptional } = args[at] as Argument;
    given[at] = isOptional && (given[at] ?? null) === null ? undefined : parse(schema, given[at], name);
  }
  return given;
}

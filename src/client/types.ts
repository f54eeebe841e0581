import type { PlainMethod } from "../gateway/methods.js";
import type { Declared } from "../gateway/operations.js";
import type { StockgateError } from "../ledger/errors.js";
import type { RemoteErrorCode } from "../platform/operations/wire.js";
import type { CALLS } from "./calls.js";

type IsRemote<Path extends string> =
  Extract<keyof typeof CALLS, Path | `${Path}.${string}`> extends never ? false : true;

type Remote<Group, Prefix extends string = ""> = {
  readonly [Name in keyof Group as IsRemote<`${Prefix}${Name & string}`> extends true
    ? Name
    : never]: Group[Name] extends { run: unknown }
    ? PlainMethod<Group[Name]>
    : Remote<Group[Name], `${Name & string}.`>;
};

/** Has the library's names, inputs and results, without the options that only a gateway in the same process can have. */
export type Client = Remote<Declared>;

/** The `StockgateError` with which a call rejects. It has two more codes than the library's. */
export type ClientError = Omit<StockgateError, "code"> & { readonly code: RemoteErrorCode };

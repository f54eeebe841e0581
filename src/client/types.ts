import type { Gateway } from "../gateway/gateway.js";
import type { REMOTE_CALLS, RemoteCall, RemoteErrorCode } from "../gateway/remote-calls.js";
import type { StockgateError } from "../ledger/errors.js";

type Leading<Args extends unknown[], Count> = Count extends 1
  ? [Args[0]]
  : undefined extends Args[1]
    ? [Args[0], Args[1]?]
    : [Args[0], Args[1]];

/** The method without the options that only a gateway in the same process can have. */
type Remote<Method, Call extends RemoteCall> = Method extends (...args: infer Args) => infer Result
  ? (...args: Leading<Args, (typeof REMOTE_CALLS)[Call]["args"]>) => Result
  : never;

type Group<Name extends keyof Gateway & string> = {
  readonly [Method in keyof Gateway[Name] & string as `${Name}.${Method}` extends RemoteCall
    ? Method
    : never]: Gateway[Name][Method];
};

type GroupName = RemoteCall extends infer Call ? (Call extends `${infer Name}.${string}` ? Name : never) : never;

/** Has the library's names, inputs and results. */
export type Client = { readonly [Call in RemoteCall & keyof Gateway]: Remote<Gateway[Call], Call> } & {
  readonly [Name in GroupName]: Group<Name>;
};

/** The `StockgateError` with which a call rejects. It has two more codes than the library's. */
export type ClientError = Omit<StockgateError, "code"> & { readonly code: RemoteErrorCode };

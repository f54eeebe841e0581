import { AsyncResource } from "node:async_hooks";

/** Made as Stockgate is loaded, since a gateway may be created in the middle of a request. */
const nobody = new AsyncResource("stockgate");

/**
 * Runs `work`, and every promise, timer and socket that it starts, outside the caller's async context. Work that
 * serves several callers would otherwise show all their data in the trace and the logs of whoever came first.
 */
export function withoutCaller<Result>(work: () => Result): Result {
  return nobody.runInAsyncScope(work);
}

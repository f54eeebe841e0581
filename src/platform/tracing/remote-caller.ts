import { type Context, context, createContextKey, propagation, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { guarded } from "./spans.js";

const REQUEST_ID = createContextKey("stockgate request id");

export function currentRequestId(): string | undefined {
  return context.active().getValue(REQUEST_ID) as string | undefined;
}

/** Runs `work` in the trace that `own` names, which a call in a batch may have, or else in that of its request. */
export function asRemoteCaller<Result>(
  request: { id: string; headers: object },
  own: object | null | undefined,
  work: () => Result,
): Result {
  const caller =
    guarded(() => (own ? propagation.extract(ROOT_CONTEXT, own) : contextOf(request.headers))) ?? ROOT_CONTEXT;
  return context.with(caller.setValue(REQUEST_ID, request.id), work);
}

/** An instrumentation of HTTP may have begun a span for the request, which is then the nearer parent. */
function contextOf(headers: object): Context {
  const [named, active] = [propagation.extract(ROOT_CONTEXT, headers), context.active()];
  const traceId = trace.getSpanContext(named)?.traceId;
  return traceId === undefined || traceId === trace.getSpanContext(active)?.traceId ? active : named;
}

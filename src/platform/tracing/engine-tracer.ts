import type { Link } from "@opentelemetry/api";
import type { Followed, RoundId, RoundReport, Tracer } from "../../engine/ports.js";
import { CallSpan, currentCall } from "./call-span.js";
import { isTracing } from "./registry.js";
import { guarded, startSpan } from "./spans.js";

/** As many as the SDK keeps by default. */
const MAX_LINKS = 128;

export const engineTracer: Tracer = {
  // A join or a poll may prompt a pass over its queue, whose grants are other buyers'.
  followerOf: ({ traffic }) => (traffic === "grants" ? undefined : currentCall()),
  onRound: (report, calls) => (isTracing() ? guarded(() => recordRound(report, calls)) : undefined),
};

/** A round serves many callers, so it has a trace of its own. One that only serves jobs or unsampled calls has none. */
function recordRound({ end, waitMs, holdMs }: RoundReport, calls: readonly Followed[]): RoundId | undefined {
  const links: Link[] = [];
  for (const { follower } of calls) {
    if (follower instanceof CallSpan && links.length < MAX_LINKS) links.push({ context: follower.span.spanContext() });
  }
  const forwarded = calls.filter(({ fence }) => fence?.side === "owner").length;
  if (links.length + forwarded === 0) return undefined;
  const attributes = {
    "stockgate.outcome": end === "other" ? "not_committed" : end,
    "stockgate.calls": calls.length,
    "stockgate.forwarded_calls": forwarded,
    "stockgate.lock_wait_ms": waitMs,
    "stockgate.hold_ms": holdMs ?? undefined,
  };
  const now = Date.now();
  const span = startSpan("round", { root: true, startTime: now - waitMs - (holdMs ?? 0), links, attributes });
  span.end(now);
  const { traceId, spanId, traceFlags } = span.spanContext();
  return { traceId, spanId, traceFlags };
}

import { diag, type Span, type SpanOptions, trace } from "@opentelemetry/api";

export function startSpan(name: string, options?: SpanOptions): Span {
  return trace.getTracer("stockgate").startSpan(`stockgate.${name}`, options);
}

/** The user's samplers, processors and propagators run inside the SDK's calls. One that throws must not change an answer. */
export function guarded<Result>(tracing: () => Result): Result | undefined {
  try {
    return tracing();
  } catch (error) {
    diag.error("Stockgate could not record a span.", error);
    return undefined;
  }
}

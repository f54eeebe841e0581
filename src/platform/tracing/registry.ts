import type { ContextManager, TextMapPropagator, TracerProvider } from "@opentelemetry/api";

// The client's bundle takes this file, so it imports only types.

/** Every copy of `@opentelemetry/api` 1.x keeps the parts of the SDK under this global. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

type Registry = { trace?: TracerProvider; context?: ContextManager; propagation?: TextMapPropagator };

const globals = globalThis as { [REGISTRY]?: Registry };

/** Asked anew for each call, since an SDK may start after the gateway. */
export function isTracing(): boolean {
  return globals[REGISTRY]?.trace !== undefined;
}

/** The headers that would continue the caller's trace, such as `traceparent`. Undefined without an SDK. */
export function traceHeaders(): Record<string, string> | undefined {
  const registry = globals[REGISTRY];
  if (!registry?.context || !registry.propagation) return undefined;
  const headers: Record<string, string> = {};
  registry.propagation.inject(registry.context.active(), headers, {
    set(_headers, name, value) {
      // Baggage is the shop's own data, and may be large.
      if (name !== "baggage") headers[name] = value;
    },
  });
  return headers;
}

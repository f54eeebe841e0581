import type { ContextManager, TextMapPropagator, TracerProvider } from "@opentelemetry/api";

// The client's bundle takes this file, so it imports only types.

/** Every copy of `@opentelemetry/api` 1.x keeps the parts of the SDK under this global. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const BAGGAGE = Symbol.for("OpenTelemetry Baggage Key");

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
  try {
    // Baggage is the shop's own data, and each propagator has other headers for it.
    registry.propagation.inject(registry.context.active().deleteValue(BAGGAGE), headers, {
      set(_headers, name, value) {
        headers[name] = String(value);
      },
    });
    return headers;
  } catch {
    // A propagator that fails costs the call its trace, and no more.
    return {};
  }
}

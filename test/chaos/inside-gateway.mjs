// Loaded into a gateway process by `--import`, so that the product needs no switch for any of this.
import { createHook } from "node:async_hooks";

const offsetMs = Number(process.env.CLOCK_OFFSET_MS);
if (offsetMs) {
  const now = (
    (trueNow) => () =>
      trueNow() + offsetMs
  )(Date.now);
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
  });
  Date.now = now;
}

// Node's own list leaves out timers that are unref'd.
const timers = new Set();
if (process.env.COUNT_TIMERS) {
  createHook({ init: (id, type) => type === "Timeout" && timers.add(id), destroy: (id) => timers.delete(id) }).enable();
}

process.on("message", () => {
  const peakMemoryMb = (process.resourceUsage().maxRSS * 1024) / 1e6;
  globalThis.gc();
  process.send({
    now: Date.now(),
    timers: timers.size,
    peerPorts: process.report
      .getReport()
      .libuv.flatMap((handle) => (handle.type === "tcp" ? (handle.remoteEndpoint?.port ?? 0) : [])),
    heapMb: process.memoryUsage().heapUsed / 1e6,
    peakMemoryMb,
  });
});
process.on("disconnect", () => process.exit(1));
process.channel.unref();

import { setTimeout as sleep } from "node:timers/promises";
import type { Crowd } from "./crowd.js";
import { drive } from "./drive.js";
import type { RehearsalPlan } from "./plan.js";
import { figuresOf, type Stage } from "./stage.js";

/** The 2 s within which a lapsed hold is promised back, and a little more. */
const EXPIRY_PATIENCE_MS = 2500;
const LOOK_EVERY_MS = 100;

/**
 * Until `signal` fires, releases the abandoned holds that the deployment's own expiry has left, and returns how many.
 * Running the expiry here would touch real items' holds too.
 */
export async function releaseStuckHolds(
  stage: Stage,
  crowd: Crowd,
  plan: RehearsalPlan,
  signal: AbortSignal,
): Promise<number> {
  let [next, released] = [0, 0];
  while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false)) {
    const [from, overdueAt] = [next, performance.now() - EXPIRY_PATIENCE_MS];
    while ((crowd.abandoned[next]?.lapsedAt ?? overdueAt) < overdueAt) next += 1;
    const ids = crowd.abandoned.slice(from, next).map(({ id }) => id);
    if (ids.length === 0) continue;
    // Holds expire in order, so the last speaks for all.
    const last = await stage.reservations.get(ids.at(-1) as string).catch(() => null);
    if (!last) next = from;
    if (!last || last.status === "expired") continue;
    const load = { callers: plan.concurrency, visits: ids.length, untilMs: Number.POSITIVE_INFINITY, signal };
    await drive(load, async (index) => {
      const result = await stage.release(ids[index] as string).catch(() => null);
      if (result?.ok && !result.replayed) released += 1;
    });
  }
  return released;
}

/** Returns how many units are available once no hold is left, or when waiting longer would not help. */
export async function awaitHolds(stage: Stage, sku: string, plan: RehearsalPlan, signal: AbortSignal): Promise<number> {
  let [held, giveUpAt] = [Number.POSITIVE_INFINITY, 0];
  for (;;) {
    const item = await figuresOf(stage, sku);
    if (item.held < held) [held, giveUpAt] = [item.held, performance.now() + plan.holdMs + 2 * EXPIRY_PATIENCE_MS];
    if (held === 0 || signal.aborted || performance.now() > giveUpAt) return item.available;
    await sleep(LOOK_EVERY_MS);
  }
}

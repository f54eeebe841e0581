import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { Logger } from "../../platform/logger.js";
import type { LockMode, LockOutcome, LockRecord } from "../../platform/metrics/lock-record.js";
import { DEFAULT_TIMEOUT_MS } from "../../platform/mysql/user/run-callback.js";
import { readThrown, Thrown } from "../../platform/mysql/user/thrown.js";
import { Attempt, type LockSteps, type Resources, type Settings } from "./attempt.js";
import { CallChain } from "./call-chain.js";
import { toLockError } from "./lock-errors.js";
import { type LockOptions, PROBE_WAIT_MS } from "./lock-options.js";

const RETRY_PAUSE_MS = 20;
const MAX_NAMES_WARNED_OF = 1000;

/** Keys of different kinds never meet, and no user's text reaches Redis. */
export function digestOf(kind: "key" | "once" | "row", text: string): string {
  return hash("sha256", `${kind}:${text}`);
}

export type Request<Held, Result> = LockSteps<Held, Result> & {
  call: LockRecord["call"];
  defaultName: string;
  /** The argument that says what to lock. */
  field: string;
};

export type Policy = { modes: ReadonlyMap<string, LockMode>; observe(record: LockRecord): void; logger: Logger };

/** What every kind of lock has in common: options and modes, the check for re-entry, retries, errors and records. */
export class Locker {
  private readonly callChain = new CallChain();
  private readonly warnedOf = new Set<string>();

  constructor(
    private readonly resources: Resources,
    private readonly policy: Policy,
  ) {}

  async run<Held, Result>(request: Request<Held, Result>, options: LockOptions): Promise<Result> {
    const settings = this.settingsFor(request, options);
    const { callChain } = this;
    const { digests, take, work } = request;
    const holder = callChain.holderOf(settings.mode === "observe" ? [] : digests);
    if (callChain.wouldWaitForItself(holder)) {
      const rule = "names a lock that this call chain already holds, and would wait for itself. Use the outer tx";
      throw invalidRequest(request.field, rule);
    }

    for (let retries = 0; ; retries++) {
      // A callback can outlive its attempt, and must not pass for the next one's.
      const ownHolder = retries === 0 ? holder : { ...holder };
      const plan: LockSteps<Held, Result> = {
        digests,
        take,
        work: (tx, held, context) => callChain.run(ownHolder, () => work(tx, held, context)),
      };
      const attempt = new Attempt(this.resources, settings, plan, ownHolder);
      let outcome: LockOutcome = "committed";
      try {
        return await attempt.run();
      } catch (failure) {
        const error = failure instanceof Thrown ? failure.error : toLockError(failure, settings.name);
        outcome = outcomeOf(error, failure instanceof Thrown);
        if (outcome !== "deadlock" || retries >= (options.deadlockRetries ?? 0)) throw error;
      } finally {
        callChain.end(ownHolder);
        this.record(request.call, settings, attempt, outcome);
      }
      await sleep(Math.random() * RETRY_PAUSE_MS * (retries + 1));
    }
  }

  close(): void {
    this.callChain.close();
  }

  private settingsFor({ call, defaultName }: { call: string; defaultName: string }, options: LockOptions): Settings {
    const name = options.name ?? defaultName;
    const asked = options.mode ?? this.policy.modes.get(name) ?? "enforce";
    // Without its lock, `once` would not be once.
    const mode = asked === "observe" && call === "once" ? "enforce" : asked;
    if (mode === "observe") this.warnOfObserving(name);
    const waitMs = options.waitMs ?? DEFAULT_WAIT_MS;
    return {
      name,
      mode,
      waitMs: mode === "probe" ? Math.min(waitMs, PROBE_WAIT_MS) : waitMs,
      timeoutMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      gate: options.gate ?? true,
      isolation: options.isolation ?? "repeatable read",
    };
  }

  private warnOfObserving(name: string): void {
    if (this.warnedOf.has(name) || this.warnedOf.size >= MAX_NAMES_WARNED_OF) return;
    this.warnedOf.add(name);
    this.policy.logger.warn({ lock: name }, `"${name}" is in observe mode: it takes no lock, and protects nothing.`);
  }

  private record(
    call: LockRecord["call"],
    { name, mode }: Settings,
    { startedAt, lockedAt, gate }: Pick<Attempt<unknown, unknown>, "startedAt" | "lockedAt" | "gate">,
    outcome: LockOutcome,
  ): void {
    const now = performance.now();
    const holdMs = lockedAt === null ? null : now - lockedAt;
    this.policy.observe({ name, call, mode, outcome, waitMs: (lockedAt ?? now) - startedAt, holdMs, gate });
  }
}

function outcomeOf(error: unknown, fromCallback: boolean): LockOutcome {
  const code = readThrown(error, (value) => (value instanceof StockgateError ? value.code : null)) ?? "internal";
  if (fromCallback) return code === "version_conflict" ? code : "rolled_back";
  return code === "not_migrated" || code === "cursor_expired" ? "internal" : code;
}

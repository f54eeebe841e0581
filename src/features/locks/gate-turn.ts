import pTimeout from "p-timeout";
import { type GatePass, type Gates, NO_GATES } from "../../engine/gates.js";
import type { LockRecord } from "../../platform/metrics/lock-record.js";
import { busy, stillLocked } from "./lock-errors.js";

/** How long past the wait Redis may take to answer, after which the call goes on without it. */
const GRACE_MS = 25;

/** One attempt's turn at the gates of its locks, from asking for them to passing them on. */
export class GateTurn {
  state: LockRecord["gate"] = "unused";
  /** Null once the gates have been refused, and undefined until Redis has had its last word. */
  private pass: GatePass | null | undefined;
  private entering: Promise<void> | undefined;
  private wanted = true;
  private turnedAway = false;
  private onAnswer = (): void => {};

  constructor(
    private readonly gates: Gates,
    private readonly lock: { name: string; digests: readonly string[] },
    private readonly waitLeftMs: () => number,
  ) {}

  /** True with the gates in hand, and with Redis away. */
  get isThrough(): boolean {
    return Boolean(this.pass);
  }

  /** Whether it got the gates at the first asking. */
  get wasFree(): boolean {
    return this.state === "held" && !this.turnedAway;
  }

  /** Takes the gates or joins their waiters, unless it has done so already. It never rejects. */
  ask(): Promise<void> {
    const patienceMs = (): number => {
      this.turnedAway = true;
      this.onAnswer();
      return this.wanted ? this.waitLeftMs() : 0;
    };
    this.entering ??= this.gates.enterLocks(this.lock.digests, patienceMs).then(async (pass) => {
      if (!this.wanted) return void (await pass?.passOn());
      this.pass = pass;
      if (pass !== NO_GATES) this.state = pass ? "held" : "refused";
      this.onAnswer();
    });
    return this.entering;
  }

  /** Whether `ask` has got through without queueing. A no keeps its place among the waiters. */
  async isThroughAtOnce(): Promise<boolean> {
    if (this.pass === undefined && !this.turnedAway) {
      const answered = new Promise<void>((resolve) => {
        this.onAnswer = resolve;
      });
      await pTimeout(answered, { milliseconds: GRACE_MS, message: false });
    }
    return this.isThrough;
  }

  /** Throws `busy` if another call keeps the gates for the whole wait. */
  async wait(): Promise<void> {
    await pTimeout(this.ask(), { milliseconds: this.waitLeftMs() + GRACE_MS, message: false });
    if (this.pass === null) throw stillLocked(this.lock.name);
    if (this.pass === undefined) this.wanted = false;
  }

  /** For just before COMMIT. Throws `busy` if the gates have gone to another call. */
  async checkAndPassOn(): Promise<void> {
    if (!this.pass || (await this.pass.passOn())) return;
    this.state = "lost";
    // A gate that was flushed or has lapsed, and that nobody else wants, is no reason to undo work done under the lock.
    const again = await this.gates.enterLocks(this.lock.digests, () => 0);
    if (again) return void (await again.passOn());
    const { name } = this.lock;
    throw busy(`The gate of "${name}" was lost before COMMIT to another call, so the callback was rolled back.`);
  }

  /** Gives up the gates, or the place among their waiters. */
  async leave(): Promise<void> {
    const leaving = this.pass?.passOn() ?? (this.wanted && this.entering);
    this.wanted = false;
    if (leaving) await pTimeout<unknown>(leaving, { milliseconds: GRACE_MS, message: false });
  }
}

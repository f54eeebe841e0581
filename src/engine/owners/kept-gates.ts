import { allShardsOf, type ItemSettings } from "../../ledger/item.js";
import { type GatePass, type Gates, isPass, type Pass } from "../gates.js";
import type { Clock } from "../ports.js";

type Kept = { item: ItemSettings; entering: Promise<GatePass | number>; rounds: number; idleTimer?: unknown };

/** For a crowd, or an item that it owns, a gateway takes all the gates once and keeps them until somebody waits for one. */
export class KeptGates {
  private readonly kept = new Map<number, Kept>();

  constructor(
    private readonly clock: Clock,
    private readonly gates: Gates,
  ) {}

  get isEmpty(): boolean {
    return this.kept.size === 0;
  }

  has(itemId: number): boolean {
    return this.kept.has(itemId);
  }

  /** As `Gates.enter`, for one item. The gates pass on if no other round comes within `idleMs` of this one. */
  async enter(item: ItemSettings, keepWaiting: (itemId: number) => boolean, idleMs: number): Promise<Pass | number> {
    if (this.kept.get(item.id)?.item.shards !== item.shards) this.giveUp(item.id);
    const kept: Kept = this.kept.get(item.id) ?? {
      item,
      entering: this.gates.enter(allShardsOf([item]), keepWaiting),
      rounds: 0,
    };
    this.kept.set(item.id, kept);
    kept.rounds += 1;
    if (kept.idleTimer) this.clock.clearTimer(kept.idleTimer);
    const pass = await kept.entering;
    if (isPass(pass)) return this.share(kept, pass, idleMs);
    this.forget(kept);
    return pass;
  }

  /** The gates pass on once the rounds that have them have ended. */
  giveUp(itemId: number): void {
    const kept = this.kept.get(itemId);
    if (!kept) return;
    this.kept.delete(itemId);
    if (kept.rounds === 0) this.passOn(kept);
  }

  close(): void {
    for (const itemId of this.kept.keys()) this.giveUp(itemId);
  }

  private share(kept: Kept, pass: GatePass, idleMs: number): Pass {
    let checking: Promise<boolean> | undefined;
    let hasLeft = false;
    return {
      wonItemId: kept.rounds === 1 && !kept.idleTimer ? pass.wonItemId : undefined,
      beginCheck: () => {
        checking = pass.renew().then((reply) => {
          if (reply !== "owner") this.forget(kept);
          return reply !== "not_owner";
        });
      },
      passOn: async () => {
        if (hasLeft) return true;
        hasLeft = true;
        // A round that did not get as far as its check has not looked for waiters.
        if (!checking) this.forget(kept);
        const isOurs = (await checking) ?? true;
        kept.rounds -= 1;
        if (kept.rounds > 0) return isOurs;
        if (idleMs === 0) this.forget(kept);
        if (this.kept.get(kept.item.id) !== kept) this.passOn(kept);
        else kept.idleTimer = this.clock.setTimer(() => this.giveUp(kept.item.id), idleMs);
        return isOurs;
      },
    };
  }

  private forget(kept: Kept): void {
    if (this.kept.get(kept.item.id) === kept) this.kept.delete(kept.item.id);
  }

  private passOn({ entering, idleTimer }: Kept): void {
    if (idleTimer) this.clock.clearTimer(idleTimer);
    void entering.then((pass) => isPass(pass) && pass.passOn());
  }
}

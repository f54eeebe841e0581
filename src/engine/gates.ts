import type { ShardSet } from "../ledger/item.js";
import type { Clock, GateGroup, GateKeys, Ports } from "./ports.js";
import { LEASE_MS, PLACE_MS, POLL_EVERY_MS, RENEW_EVERY_MS } from "./timings.js";

/** Asked each time that a group turns the caller away: for how long at most it waits before it tries again. */
type Patience<Group> = (group: Group) => number;

type Held = { keys: GateKeys; clock: Clock; token: string; groups: readonly GateGroup[] };

/** What a round holds from its gates until just before its COMMIT. */
export interface Pass {
  /** The item whose gates it had to wait for. */
  readonly wonItemId?: number | undefined;
  /** Called as the round starts to write, for a check that need not wait until it has. */
  beginCheck?(): void;
  /** False only if Redis says that a gate is no longer ours. If Redis is away, the row locks are enough. */
  passOn(): Promise<boolean>;
}

export function isPass<P extends Pass>(entered: P | number): entered is P {
  return typeof entered !== "number";
}

/** Gates in hand. Their leases are renewed until they are passed on. */
export class GatePass implements Pass {
  private renewal: unknown;

  constructor(
    private held: Held | null,
    readonly wonItemId?: number,
  ) {
    if (held) this.renewLater();
  }

  /** For the gates of one item. Undefined if it has none, or Redis is away. */
  async renew(): Promise<"owner" | "wanted" | "not_owner" | undefined> {
    const { held } = this;
    return held ? (await held.keys.renew(held.groups, held.token, LEASE_MS))[0] : undefined;
  }

  async passOn(): Promise<boolean> {
    const { held } = this;
    if (!held) return true;
    this.held = null;
    held.clock.clearTimer(this.renewal);
    return !(await held.keys.passOn(held.groups, held.token)).includes("not_owner");
  }

  private renewLater(): void {
    this.renewal = this.held?.clock.setTimer(() => {
      void this.renew();
      this.renewLater();
    }, RENEW_EVERY_MS);
  }
}

export const NO_GATES = new GatePass(null);

/** Keeps processes from queueing on MySQL's row locks. Safety never rests on it: a lease can lapse at any moment. */
export class Gates {
  private readonly wakers = new Map<string, () => void>();

  constructor(private readonly ports: Pick<Ports, "clock" | "random" | "redis">) {
    ports.redis?.messages.onWake((token) => this.wakers.get(token)?.());
  }

  /**
   * Takes the gates of these shards. While turned away it asks `keepWaiting`, and on a "no" returns the id of the item
   * that it was waiting for.
   */
  async enter(wanted: ShardSet, keepWaiting: (itemId: number) => boolean): Promise<GatePass | number> {
    const groups = Array.from(wanted, ([itemId, shards]) => ({ itemId, shards })).sort((a, b) => a.itemId - b.itemId);
    const pass = await this.enterGroups(groups, ({ itemId }) => (keepWaiting(itemId) ? POLL_EVERY_MS : 0));
    return pass instanceof GatePass ? pass : pass.itemId;
  }

  /** Takes the gates of the user's locks with these digests. Null if one is still taken when `waitLeftMs` gives 0. */
  async enterLocks(digests: readonly string[], waitLeftMs: () => number): Promise<GatePass | null> {
    const groups = digests.map((lockDigest) => ({ lockDigest }));
    const pass = await this.enterGroups(groups, waitLeftMs);
    return pass instanceof GatePass ? pass : null;
  }

  private async enterGroups<Group extends GateGroup>(
    groups: Group[],
    patience: Patience<Group>,
  ): Promise<GatePass | Group> {
    const { clock, random, redis } = this.ports;
    if (!redis) return NO_GATES;
    const [keys, token] = [redis.gates, random.newId()];
    const takeFree = async (some: Group[]): Promise<Record<"taken" | "refused", Group[]>> => {
      const replies = some.length === 0 ? [] : await keys.take(some, token, LEASE_MS, 0);
      return {
        taken: some.filter((_, index) => replies[index] === "taken"),
        refused: some.filter((_, index) => replies[index] === "turned_away"),
      };
    };
    const passFor = (taken: Group[], won?: GateGroup): GatePass =>
      new GatePass(
        taken.length > 0 ? { keys, clock, token, groups: taken } : null,
        won && "itemId" in won ? won.itemId : undefined,
      );

    let contested = groups[0];
    if (groups.length > 1) {
      const { taken, refused } = await takeFree(groups);
      if (refused.length === 0) return passFor(taken);
      void passFor(taken).passOn();
      contested = refused[0];
    }
    if (!contested) return NO_GATES;

    const outcome = await this.waitFor(keys, token, contested, patience);
    if (outcome === "gave_up") return contested;
    if (outcome === "redis_away") return NO_GATES;
    // A round waits once. Giving this gate up to wait for the next could go on for ever, so for other
    // items that are busy by now it goes straight to the row locks.
    const others = await takeFree(groups.filter((group) => group !== contested));
    return passFor([contested, ...others.taken], outcome === "won" || groups.length > 1 ? contested : undefined);
  }

  private async waitFor<Group extends GateGroup>(
    keys: GateKeys,
    token: string,
    group: Group,
    patience: Patience<Group>,
  ): Promise<"taken" | "won" | "gave_up" | "redis_away"> {
    const { clock } = this.ports;
    try {
      for (let hasWaited = false; ; hasWaited = true) {
        // Listen before asking: the wake-up travels on another connection, and can overtake the reply.
        let wake = (): void => {};
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        this.wakers.set(token, wake);
        const [reply] = await keys.take([group], token, LEASE_MS, PLACE_MS);
        if (reply === undefined) return "redis_away";
        if (reply === "taken") return hasWaited ? "won" : "taken";
        const patienceMs = patience(group);
        if (patienceMs <= 0) {
          void keys.passOn([group], token);
          return "gave_up";
        }
        const poll = clock.setTimer(wake, Math.min(patienceMs, POLL_EVERY_MS));
        await woken;
        clock.clearTimer(poll);
      }
    } finally {
      this.wakers.delete(token);
    }
  }
}

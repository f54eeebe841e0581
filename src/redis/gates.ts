import { randomUUID } from "node:crypto";
import type { RedisLink, Run } from "./link.js";

const LEASE_MS = 1000;
const RENEW_EVERY_MS = 300;
/** Covers a lost wake-up and a lapsed lease. */
const POLL_EVERY_MS = 50;
/** A place in the line lapses unless a poll renews it, so a dead process drops out. */
const PLACE_MS = 400;

/** One item's or lock's line, places and gates, as the scripts take them. */
type GateGroup = { id: number; keys: string[] };

/** Asked each time that a group turns the caller away: for how long at most it waits before it tries again. */
type Patience = (groupId: number) => number;

const runsOn = (groups: readonly GateGroup[], args: Run["args"]): Run[] => groups.map(({ keys }) => ({ keys, args }));

/** Gates in hand. Their leases are renewed until they are passed on. */
export class GatePass {
  private readonly renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly link: RedisLink | null,
    private readonly token: string,
    private groups: readonly GateGroup[],
  ) {
    if (groups.length === 0) return;
    const renew = (): unknown => link?.scriptForEach("renewGates", runsOn(groups, [token, LEASE_MS]));
    this.renewal = setInterval(renew, RENEW_EVERY_MS);
  }

  /** False only if Redis says that a gate is no longer ours. If Redis is away, the row locks are enough. */
  async passOn(): Promise<boolean> {
    const { link, token, groups } = this;
    clearInterval(this.renewal);
    this.groups = [];
    if (!link || groups.length === 0) return true;
    const replies = await link.scriptForEach("passGatesOn", runsOn(groups, [token, link.keys.wakeChannel]));
    return !replies.includes("not_owner");
  }
}

export const NO_GATES = new GatePass(null, "", []);

/** Keeps processes from queueing on MySQL's row locks. Safety never rests on it: a lease can lapse at any moment. */
export class Gates {
  private readonly wakers = new Map<string, () => void>();

  constructor(private readonly link: RedisLink | null) {
    link?.onWake((token) => this.wakers.get(token)?.());
  }

  /**
   * Takes the gates of these shards, by item id. While turned away it asks `keepWaiting`, and on a "no" returns
   * the id of the item that it was queueing for.
   */
  enter(
    wanted: ReadonlyMap<number, ReadonlySet<number>>,
    keepWaiting: (itemId: number) => boolean,
  ): Promise<GatePass | number> {
    const { link } = this;
    if (!link) return Promise.resolve(NO_GATES);
    const groups = Array.from(wanted, ([itemId, shards]): GateGroup => {
      const gates = Array.from(shards, (shard) => link.keys.gate(itemId, shard));
      return { id: itemId, keys: [link.keys.line(itemId), link.keys.places(itemId), ...gates] };
    }).sort((a, b) => a.id - b.id);
    return this.enterGroups(link, groups, (itemId) => (keepWaiting(itemId) ? POLL_EVERY_MS : 0));
  }

  /** Takes the gates of the user's locks with these digests. Null if one is still taken when `waitLeftMs` gives 0. */
  async enterLocks(digests: readonly string[], waitLeftMs: () => number): Promise<GatePass | null> {
    const { link } = this;
    if (!link) return NO_GATES;
    const groups = digests.map((digest, id): GateGroup => ({ id, keys: link.keys.ofLock(digest) }));
    const pass = await this.enterGroups(link, groups, waitLeftMs);
    return pass instanceof GatePass ? pass : null;
  }

  private async enterGroups(link: RedisLink, groups: GateGroup[], patience: Patience): Promise<GatePass | number> {
    const token = randomUUID();
    let contested = groups[0];
    if (groups.length !== 1) {
      const { taken, refused } = await this.takeFree(link, token, groups);
      const pass = new GatePass(link, token, taken);
      if (refused.length === 0) return pass;
      void pass.passOn();
      contested = refused[0];
    }
    if (!contested) return NO_GATES;

    const outcome = await this.queueFor(link, token, contested, patience);
    if (outcome === "gave_up") return contested.id;
    if (outcome === "redis_away") return NO_GATES;
    // A round queues once. Giving this gate up to queue for the next could go on for ever, so for other
    // items that are busy by now it goes straight to the row locks.
    const others = groups.filter((group) => group !== contested);
    const alsoTaken = others.length === 0 ? [] : (await this.takeFree(link, token, others)).taken;
    return new GatePass(link, token, [contested, ...alsoTaken]);
  }

  private async takeFree(
    link: RedisLink,
    token: string,
    groups: readonly GateGroup[],
  ): Promise<{ taken: GateGroup[]; refused: GateGroup[] }> {
    const replies = await link.scriptForEach("takeGates", runsOn(groups, [token, LEASE_MS, 0]));
    return {
      taken: groups.filter((_, index) => replies[index] === "taken"),
      refused: groups.filter((_, index) => replies[index] === "turned_away"),
    };
  }

  private async queueFor(
    link: RedisLink,
    token: string,
    group: GateGroup,
    patience: Patience,
  ): Promise<"taken" | "gave_up" | "redis_away"> {
    try {
      for (;;) {
        // Listen before asking: the wake-up travels on another connection, and can overtake the reply.
        let wake = (): void => {};
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        this.wakers.set(token, wake);
        const reply = await link.script("takeGates", group.keys, [token, LEASE_MS, PLACE_MS]);
        if (reply !== "turned_away") return reply === "taken" ? "taken" : "redis_away";
        const patienceMs = patience(group.id);
        if (patienceMs <= 0) {
          void link.script("passGatesOn", group.keys, [token, link.keys.wakeChannel]);
          return "gave_up";
        }
        const poll = setTimeout(wake, Math.min(patienceMs, POLL_EVERY_MS));
        await woken;
        clearTimeout(poll);
      }
    } finally {
      this.wakers.delete(token);
    }
  }
}

import type { ItemSettings } from "../../ledger/item.js";
import type { Stock } from "../../ledger/stock.js";
import type { Clock } from "../ports.js";
import { ANNOUNCE_EVERY_MS, BELIEVE_FOR_MS, SHUN_MS } from "../timings.js";
import { EVERYBODY, type Letter, type Post } from "./post.js";

/** An item is given up once nobody has forwarded a call for it in this time. */
const DEMAND_KEEPS_MS = 1000;
/** Plenty is this many units, and as many again as would sell before the news could be put right. */
const PLENTY = 2000;
const PLENTY_ANNOUNCEMENTS = 8;

/** Another gateway, as an item's owner. `storeNow` was the database's clock at `heardAt`, or a little before. */
export type Owner = {
  address: string;
  hasPlenty: boolean;
  writerNames: readonly string[];
  storeNow: number;
  heardAt: number;
};

type Owned = { sku: string; until: number; available: number; takenLately: number };

/** Who owns which item. It is hearsay, on which only speed rests: two gateways may both think that they own one. */
export class Directory {
  private readonly owned = new Map<number, Owned>();
  private readonly others = new Map<number, Owner>();
  private readonly shunnedUntil = new Map<string, number>();
  private storeClockAheadMs = 0;
  private timer: unknown;
  private isClosed = false;

  constructor(
    private readonly clock: Clock,
    private readonly post: Post,
    private readonly writerNames: readonly string[],
  ) {}

  /** True nearly always where there is one gateway, which then pays nothing for all this. */
  get isEmpty(): boolean {
    return this.owned.size === 0 && this.others.size === 0;
  }

  get ownedSkus(): string[] {
    return Array.from(this.owned.values(), ({ sku }) => sku).sort();
  }

  owns(itemId: number): boolean {
    return this.owned.has(itemId);
  }

  /** The other gateway to which the item's calls should go. */
  ownerOf(itemId: number): Owner | undefined {
    const owner = this.liveOwnerOf(itemId);
    return owner && this.clock.now() >= (this.shunnedUntil.get(owner.address) ?? 0) ? owner : undefined;
  }

  /** This gateway has had to wait for the item's gates, and has won them. */
  async claim({ id: itemId, sku }: ItemSettings): Promise<void> {
    await this.post.readKey();
    if (this.isClosed || this.owns(itemId) || this.liveOwnerOf(itemId)) return;
    this.owned.set(itemId, { sku, until: this.clock.now() + DEMAND_KEEPS_MS, available: 0, takenLately: 0 });
    this.announce();
  }

  noteDemand(itemId: number): void {
    const owned = this.owned.get(itemId);
    if (owned) owned.until = this.clock.now() + DEMAND_KEEPS_MS;
  }

  /** `clockAheadMs` is how far at least the database's clock is ahead of `clock.now()`. */
  noteRound(stocks: readonly Stock[], clockAheadMs: number): void {
    this.storeClockAheadMs = clockAheadMs;
    for (const { item, shards, available, availableBefore } of this.owned.size > 0 ? stocks : []) {
      const owned = this.owned.get(item.id);
      if (!owned) continue;
      owned.available = (available * item.shards) / shards.length;
      owned.takenLately += Math.max(0, availableBefore - available);
    }
  }

  /** Of two owners, the one with the lower address stays. */
  hear(address: string, { storeNow, writerNames, items }: Extract<Letter, { type: "owning" }>): void {
    this.forget(address);
    const heardAt = this.clock.now();
    for (const [itemId, hasPlenty] of items) {
      const rival = this.owns(itemId) ? this.post.address : this.liveOwnerOf(itemId)?.address;
      if (rival !== undefined && rival < address) continue;
      this.owned.delete(itemId);
      this.others.set(itemId, { address, hasPlenty, writerNames, storeNow, heardAt });
    }
  }

  forget(address: string): void {
    for (const itemId of this.others.keys())
      if (this.liveOwnerOf(itemId)?.address === address) this.others.delete(itemId);
  }

  shun(address: string): void {
    const now = this.clock.now();
    for (const [other, until] of this.shunnedUntil) if (until <= now) this.shunnedUntil.delete(other);
    this.shunnedUntil.set(address, now + SHUN_MS);
  }

  close(): void {
    this.isClosed = true;
    this.owned.clear();
    if (this.timer) this.announce();
  }

  private liveOwnerOf(itemId: number): Owner | undefined {
    const owner = this.others.get(itemId);
    if (!owner || this.clock.now() - owner.heardAt < BELIEVE_FOR_MS) return owner;
    this.others.delete(itemId);
    return undefined;
  }

  private announce(): void {
    const now = this.clock.now();
    const items: [number, boolean][] = [];
    for (const [itemId, owned] of this.owned) {
      if (owned.until <= now) this.owned.delete(itemId);
      else items.push([itemId, owned.available >= PLENTY + owned.takenLately * PLENTY_ANNOUNCEMENTS]);
      owned.takenLately = 0;
    }
    this.post.send(EVERYBODY, {
      type: "owning",
      storeNow: now + this.storeClockAheadMs,
      writerNames: this.writerNames,
      items,
    });
    if (this.timer) this.clock.clearTimer(this.timer);
    this.timer = items.length > 0 ? this.clock.setTimer(() => this.announce(), ANNOUNCE_EVERY_MS) : undefined;
  }
}

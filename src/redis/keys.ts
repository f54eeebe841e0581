import type { GateGroup } from "../engine/ports.js";
import type { RedisTarget } from "./target.js";

/** Two locks that shared a gate would only take turns. */
const LOCK_ID_LENGTH = 16;

/** Keys hold ids, never users' text. An item's keys share a hash tag, so that one script can use them all. */
export class Keys {
  private readonly prefix: string;

  constructor(
    target: RedisTarget,
    private readonly installationId: string,
  ) {
    this.prefix = `${typeof target === "string" ? "" : (target.keyPrefix ?? "")}sg`;
  }

  get wakeChannel(): string {
    return `${this.prefix}:{${this.installationId}}:wake`;
  }

  channelOf(address: string): string {
    return `${this.prefix}:{${this.installationId}}:to:${address}`;
  }

  get probe(): string {
    return `${this.prefix}:{${this.installationId}}:probe`;
  }

  get jobsPrefix(): string {
    return `${this.prefix}:{${this.installationId}}:jobs`;
  }

  counter(itemId: number): string {
    return this.ofItem(itemId, "counter");
  }

  gate(itemId: number, shard: number): string {
    return this.ofItem(itemId, `gate:${shard}`);
  }

  waiters(itemId: number): string {
    return this.ofItem(itemId, "line");
  }

  /** The group's waiters, their places and its gates, as the scripts take them. */
  ofGates(group: GateGroup): string[] {
    if ("lockDigest" in group) return this.ofLock(group.lockDigest);
    const { itemId, shards } = group;
    return [
      this.waiters(itemId),
      this.ofItem(itemId, "places"),
      ...Array.from(shards, (shard) => this.gate(itemId, shard)),
    ];
  }

  /** `digest` is a hash of the lock's key. */
  ofLock(digest: string): string[] {
    const stem = `${this.prefix}:{${this.installationId}:lock:${digest.slice(0, LOCK_ID_LENGTH)}}`;
    return [`${stem}:line`, `${stem}:places`, `${stem}:gate`];
  }

  private ofItem(itemId: number, name: string): string {
    return `${this.prefix}:{${this.installationId}:${itemId}}:${name}`;
  }
}

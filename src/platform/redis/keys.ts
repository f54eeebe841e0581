import type { GateGroup } from "../../engine/ports.js";
import { keyPrefixOf, type RedisTarget } from "./target.js";

/** Two locks that shared a gate would only take turns. */
const LOCK_ID_LENGTH = 16;

/**
 * Keys hold ids, never users' text. An item's keys share a hash tag, so that one script can use them all.
 * A copy of the database has the same `installationId`, so gates, counters and jobs go by `serverRun` too, which changes
 * when MySQL restarts or fails over. Channels need not, since a letter's sender has to prove where it is.
 */
export class Keys {
  private readonly prefix: string;

  constructor(
    target: RedisTarget,
    private readonly installationId: string,
    public serverRun: string,
  ) {
    this.prefix = `${keyPrefixOf(target)}sg`;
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
    return `${this.prefix}:{${this.scope}}:jobs`;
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
    const stem = `${this.prefix}:{${this.scope}:lock:${digest.slice(0, LOCK_ID_LENGTH)}}`;
    return [`${stem}:line`, `${stem}:places`, `${stem}:gate`];
  }

  private get scope(): string {
    return `${this.installationId}.${this.serverRun}`;
  }

  private ofItem(itemId: number, name: string): string {
    return `${this.prefix}:{${this.scope}:${itemId}}:${name}`;
  }
}

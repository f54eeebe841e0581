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

  line(itemId: number): string {
    return this.ofItem(itemId, "line");
  }

  places(itemId: number): string {
    return this.ofItem(itemId, "places");
  }

  /** The line, places and gate of one of the user's locks. `digest` is a hash of its key. */
  ofLock(digest: string): string[] {
    const stem = `${this.prefix}:{${this.installationId}:lock:${digest.slice(0, LOCK_ID_LENGTH)}}`;
    return [`${stem}:line`, `${stem}:places`, `${stem}:gate`];
  }

  private ofItem(itemId: number, name: string): string {
    return `${this.prefix}:{${this.installationId}:${itemId}}:${name}`;
  }
}

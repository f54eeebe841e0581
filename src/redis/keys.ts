import type { RedisTarget } from "./target.js";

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
    return ["line", "places", "gate"].map((name) => `${this.prefix}:{${this.installationId}:lock:${digest}}:${name}`);
  }

  private ofItem(itemId: number, name: string): string {
    return `${this.prefix}:{${this.installationId}:${itemId}}:${name}`;
  }
}

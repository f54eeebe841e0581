import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pTimeout from "p-timeout";
import { Neighbours } from "../../engine/owners/neighbours.js";
import { EVERYBODY, Post } from "../../engine/owners/post.js";
import type { Messages, Ports } from "../../engine/ports.js";
import { MAX_WATCHED_SKUS, WATCH_MS } from "./item-tallies.js";
import type { ItemStats, Stats } from "./stats.js";

/** Callers who ask within this time share one roll call, so any number of consoles cost the others the same. */
const ROLL_CALL_KEEPS_MS = 800;
/** An answer that comes later is in the next reading. */
const ANSWER_WAIT_MS = 300;
const SILENT_AFTER_MS = 3000;
const REMEMBER_MS = 60_000;
const MAX_GATEWAYS = 1000;

export type OwnFigures = Stats & { ordersShed: number; items: ItemStats[] };

type Figures = OwnFigures & {
  /** New with each start. */
  id: string;
  host: string;
  pid: number;
  /** By a clock that is never set, so that rates can be taken from it. */
  uptimeMs: number;
};

/** The figures of a gateway that is not `live` are the last that it gave. */
export type FleetGateway = Figures & { state: "live" | "silent" | "closed" };

export type Fleet = {
  /** `process` while the others cannot be asked: without Redis or its channels, or while it is away. */
  scope: "fleet" | "process";
  /** The one that was asked comes first. */
  gateways: FleetGateway[];
};

/** `askedAt` is by the asker's clock and comes back unchanged, so an answer that Redis holds up cannot pass for new. */
type Letter =
  | { type: "roll_call"; askedAt: number; skus: string[] }
  | { type: "figures"; askedAt: number; figures: Figures }
  | { type: "closed"; figures: Figures };

type Heard = { askedAt: number; figures: Figures; isClosed: boolean };

/** Channels apart from the owners', whose letters are on the path of a sale. */
function ownChannels(messages: Messages): Messages {
  return {
    ...messages,
    listen: (address, listener) => messages.listen(`figures:${address}`, listener),
    send: (address, message) => messages.send(`figures:${address}`, message),
  };
}

/** Asks every gateway for its figures, in sealed letters. A gateway that nobody asks sends nothing and has no timer. */
export class RollCall {
  private readonly post: Post<Letter> | null;
  private readonly startedAt = performance.now();
  private readonly others = new LRUCache<string, Heard>({ max: MAX_GATEWAYS, ttl: REMEMBER_MS });
  private readonly watched = new LRUCache<string, true>({ max: MAX_WATCHED_SKUS, ttl: WATCH_MS });
  private latest: { askedAt: number; fleet: Promise<Fleet> } | undefined;
  private answeredAt = Number.NEGATIVE_INFINITY;

  constructor(
    ports: Ports,
    private readonly readOwn: (skus: readonly string[]) => OwnFigures,
  ) {
    // One proof lasts, since the figures are most wanted while MySQL is away.
    const neighbours = new Neighbours(ports, Number.POSITIVE_INFINITY);
    const hear = (from: string, letter: Letter): void =>
      neighbours.check(from, (isHere) => isHere && this.hear(from, letter));
    this.post = ports.redis && new Post(ports, ownChannels(ports.redis.messages), hear);
  }

  /** With a sku, the roll calls that follow ask for that item's own figures too. */
  read(sku?: string): Promise<Fleet> {
    if (sku) this.watched.set(sku, true);
    const askedAt = performance.now();
    if (!this.latest || askedAt - this.latest.askedAt >= ROLL_CALL_KEEPS_MS)
      this.latest = { askedAt, fleet: this.ask(askedAt) };
    return this.latest.fleet;
  }

  /** Tells those who are watching, so that they do not take the silence for a fault. */
  close(): void {
    if (performance.now() - this.answeredAt < REMEMBER_MS)
      this.post?.send(EVERYBODY, { type: "closed", figures: this.ownFigures([]) });
  }

  private async ask(askedAt: number): Promise<Fleet> {
    const { post } = this;
    // The key is in MySQL, and a MySQL that hangs must not hold up the figures.
    if (post) await pTimeout(post.readKey(), { milliseconds: ANSWER_WAIT_MS, message: false });
    const skus = [...this.watched.keys()];
    const own: FleetGateway = { ...this.ownFigures(skus), state: "live" };
    if (!post?.send(EVERYBODY, { type: "roll_call", askedAt, skus })) return { scope: "process", gateways: [own] };
    await sleep(ANSWER_WAIT_MS);
    const others = Array.from(this.others.values(), (heard): FleetGateway => {
      const isLive = askedAt - heard.askedAt < SILENT_AFTER_MS;
      return { ...heard.figures, state: heard.isClosed ? "closed" : isLive ? "live" : "silent" };
    });
    return { scope: "fleet", gateways: [own, ...others.sort((a, b) => a.startedAt.localeCompare(b.startedAt))] };
  }

  private hear(from: string, letter: Letter): void {
    const known = this.others.get(from);
    if (letter.type === "roll_call") {
      this.answeredAt = performance.now();
      this.post?.send(from, { type: "figures", askedAt: letter.askedAt, figures: this.ownFigures(letter.skus) });
    } else if (letter.type === "closed" && known) {
      this.others.set(from, { ...known, figures: letter.figures, isClosed: true });
    } else if (letter.type === "figures" && !known?.isClosed && letter.askedAt > (known?.askedAt ?? 0)) {
      this.others.set(from, { askedAt: letter.askedAt, figures: letter.figures, isClosed: false });
    }
  }

  private ownFigures(skus: readonly string[]): Figures {
    const own = this.readOwn(skus);
    const id = this.post?.address ?? `${process.pid}-${Date.parse(own.startedAt)}`;
    return { ...own, id, host: hostname(), pid: process.pid, uptimeMs: performance.now() - this.startedAt };
  }
}

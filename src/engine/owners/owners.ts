import type { ItemSettings } from "../../ledger/item.js";
import { type Call, shardsOf } from "../call.js";
import { type Gates, isPass, type Pass } from "../gates.js";
import type { Messages, Ports } from "../ports.js";
import type { Written } from "../round.js";
import { Directory } from "./directory.js";
import { KeptGates } from "./kept-gates.js";
import { Neighbours } from "./neighbours.js";
import { EVERYBODY, type Letter, Post } from "./post.js";
import { Receiver, type RunForwarded } from "./receiver.js";
import { Sender } from "./sender.js";

/** So many calls on one item are expected to be followed by more. */
const CROWD = 32;
/** Kept gates are not idle for long, since nobody looks for their waiters meanwhile. */
const IDLE_MS = 30;
/** Outlasts a COMMIT and the wait for a fleet's next calls. */
const FLEET_IDLE_MS = 60;
/** A failover may part two gateways that were on one server. */
const PROOF_KEEPS_MS = 1000;

export type Ownership = {
  /** The items for which this gateway serves the others now. */
  ownedSkus: string[];
  /** How many calls it has sent to other gateways. */
  forwardedCalls: number;
};

/**
 * Spares gateways from taking turns at a hot item. One that wins its gates against others becomes its owner, and the
 * others send it their calls. Nobody configures this, and without it every call still has its way to the row locks.
 */
export class Owners {
  readonly sender: Sender;
  readonly receiver: Receiver;
  private readonly post: Post;
  private readonly neighbours: Neighbours;
  private readonly directory: Directory;
  private readonly keptGates: KeptGates;

  constructor(
    ports: Ports,
    messages: Messages,
    private readonly gates: Gates,
    engine: { runHere(call: Call): void; runForwarded: RunForwarded },
  ) {
    this.post = new Post(ports, messages, (from, letter) => this.hear(from, letter));
    this.neighbours = new Neighbours(ports, PROOF_KEEPS_MS);
    this.directory = new Directory(ports.clock, this.post, ports.store.writerNames);
    this.sender = new Sender(ports, this.post, this.directory, engine.runHere);
    this.receiver = new Receiver(ports.clock, this.post, engine.runForwarded);
    this.keptGates = new KeptGates(ports.clock, gates);
  }

  get ownership(): Ownership {
    return { ownedSkus: this.directory.ownedSkus, forwardedCalls: this.sender.forwardedCalls };
  }

  /** As `Gates.enter`. Calls that are here in spite of another gateway's owning an item go straight to its row locks. */
  async enterGates(calls: readonly Call[], patience: (itemId: number) => boolean): Promise<Pass | number> {
    const { directory, keptGates } = this;
    const keepWaiting = (itemId: number): boolean => !directory.ownerOf(itemId) && patience(itemId);
    const wanted = new Map(shardsOf(calls));
    const isCrowd = wanted.size === 1 && calls.length >= CROWD;
    if (!isCrowd && directory.isEmpty && keptGates.isEmpty) return this.gates.enter(wanted, keepWaiting);

    const kept: ItemSettings[] = [];
    for (const { claims } of calls) {
      if (wanted.size === 0) break;
      for (const { item } of claims) {
        if (!wanted.has(item.id)) continue;
        const isKept = isCrowd || directory.owns(item.id) || keptGates.has(item.id);
        if (directory.ownerOf(item.id)) wanted.delete(item.id);
        else if (isKept && wanted.delete(item.id)) kept.push(item);
      }
    }
    const entered = await Promise.all([
      this.gates.enter(wanted, keepWaiting),
      ...kept.map((item) => keptGates.enter(item, keepWaiting, this.idleMsAfter(calls, item))),
    ]);
    const passes: Pass[] = entered.filter(isPass);
    const all: Pass = {
      wonItemId: passes.find((pass) => pass.wonItemId !== undefined)?.wonItemId,
      beginCheck() {
        for (const pass of passes) pass.beginCheck?.();
      },
      passOn: async () => (await Promise.all(passes.map((pass) => pass.passOn()))).every(Boolean),
    };
    const refusal = entered.find((pass) => !isPass(pass));
    if (refusal !== undefined) void all.passOn();
    return refusal ?? all;
  }

  noteCommit({ answers, stocks, clockAheadMs }: Written, pass: Pass): void {
    const { directory } = this;
    directory.noteRound(stocks, clockAheadMs);
    const won = stocks.find(({ item }) => item.id === pass.wonItemId);
    if (won) void directory.claim(won.item);
    if (directory.isEmpty) return;
    const demanded = new Set<number>();
    for (const { fence, claims } of answers.keys()) if (fence) for (const { item } of claims) demanded.add(item.id);
    for (const itemId of demanded) directory.noteDemand(itemId);
  }

  /** Hands over: the others stop sending, get the answers that they wait for, and find the gates free. */
  async close(): Promise<void> {
    this.directory.close();
    await this.receiver.close();
    this.keptGates.close();
    this.post.send(EVERYBODY, { type: "gone" });
  }

  /** A trickle must not keep the gates after a crowd has gone: a caller who does not wait would never get them. */
  private idleMsAfter({ length }: readonly Call[], { id }: ItemSettings): number {
    if (this.directory.owns(id)) return length >= CROWD ? FLEET_IDLE_MS : IDLE_MS;
    return length >= CROWD ? IDLE_MS : 0;
  }

  /** Answers and farewells need no proof: they count only from an owner that was believed. */
  private hear(from: string, letter: Letter): void {
    if (letter.type === "calls") this.neighbours.check(from, (isHere) => this.receiver.hear(from, letter, isHere));
    else if (letter.type === "owning")
      this.neighbours.check(from, (isHere) => isHere && this.directory.hear(from, letter));
    else if (letter.type === "answers") this.sender.hear(from, letter);
    else if (letter.type === "gone") {
      this.directory.forget(from);
      this.sender.takeBackFrom(from);
    }
  }
}

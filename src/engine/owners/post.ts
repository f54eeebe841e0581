import { LRUCache } from "lru-cache";
import type { Answer, Command } from "../../ledger/command.js";
import type { Messages, Ports, Turns } from "../ports.js";
import { seal, unseal } from "./seal.js";

/** The recipient that stands for every gateway. */
export const EVERYBODY = "all";
/** A sender's messages may overtake each other by so many. One that is later still counts as lost. */
const REORDER_WINDOW = 1024;
const MAX_SENDERS = 10_000;
/** However much is forged, it costs MySQL one read in this time. */
const KEY_KEEPS_MS = 5000;

/** Changing one of these, or a command, in a way that an older gateway would misread needs a new `MESSAGE_FORMAT`. */
export type Letter =
  /** All that the sender owns. `storeNow` is the database's clock, or a little behind it. */
  | { type: "owning"; storeNow: number; writerNames: readonly string[]; items: [itemId: number, hasPlenty: boolean][] }
  /** The sender has closed, and will decide nothing more. */
  | { type: "gone" }
  | { type: "calls"; from: string; until: string; calls: ForwardedCall[] }
  /** Null means that the owner has not run the call, and will not. */
  | { type: "answers"; answers: [tag: number, answer: Answer | null, turns?: Turns][] };

export type ForwardedCall = [tag: number, command: Command, waitMs: number, inAnyOrder: boolean, isCounted: boolean];

/** Carries letters between gateways. Redis can lose or delay one, but cannot read, forge or repeat it. */
export class Post<Content = Letter> {
  readonly address: string;
  private serial = 0;
  private key: Buffer | undefined;
  private keyRead = { at: Number.NEGATIVE_INFINITY, done: Promise.resolve() };
  private readonly senders = new LRUCache<string, { highest: number; seen: Set<number> }>({ max: MAX_SENDERS });

  constructor(
    private readonly ports: Ports,
    private readonly messages: Messages,
    private readonly onLetter: (from: string, letter: Content) => void,
  ) {
    const digits = (): string => ports.random.newToken().toString(16).padStart(12, "0");
    this.address = digits() + digits();
    for (const to of [this.address, EVERYBODY]) {
      messages.listen(to, (bytes) => {
        if (!this.receive(to, bytes)) void this.readKey().then(() => this.receive(to, bytes));
      });
    }
  }

  /** False if the letter has certainly not left. */
  send(to: string, letter: Content): boolean {
    if (!this.key) return false;
    const envelope = { from: this.address, serial: ++this.serial, text: JSON.stringify(letter) };
    return this.messages.send(to, seal(this.key, to, envelope));
  }

  /**
   * A gateway reads the key when it first needs it, and again when a message does not open, as after a failover.
   * It shows its presence too, since nobody would believe its letters without that.
   */
  readKey(): Promise<void> {
    const { clock, store, presence } = this.ports;
    if (clock.now() - this.keyRead.at >= KEY_KEEPS_MS) {
      const keep = ([key]: [Buffer, unknown]): void => {
        this.key = key;
      };
      const reading = Promise.all([store.readSealKey(), presence.show(this.address)]);
      this.keyRead = { at: clock.now(), done: reading.then(keep, () => {}) };
    }
    return this.keyRead.done;
  }

  /** Returns whether the message opened. */
  private receive(to: string, bytes: Buffer): boolean {
    const envelope = this.key && unseal(this.key, to, bytes);
    if (!envelope) return false;
    const { from, serial, text } = envelope;
    if (from !== this.address && this.isNew(from, serial)) this.onLetter(from, JSON.parse(text));
    return true;
  }

  private isNew(from: string, serial: number): boolean {
    const sender = this.senders.get(from) ?? { highest: 0, seen: new Set<number>() };
    this.senders.set(from, sender);
    if (serial <= sender.highest - REORDER_WINDOW || sender.seen.has(serial)) return false;
    sender.highest = Math.max(sender.highest, serial);
    sender.seen.add(serial);
    for (const old of sender.seen) {
      if (old > sender.highest - REORDER_WINDOW) break;
      sender.seen.delete(old);
    }
    return true;
  }
}

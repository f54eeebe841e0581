import { groupBy } from "../../ledger/group-by.js";
import type { Call } from "../call.js";
import type { Ports } from "../ports.js";
import { FENCE_MS, TAKE_BACK_AFTER_MS } from "../timings.js";
import type { Directory, Owner } from "./directory.js";
import type { ForwardedCall, Letter, Post } from "./post.js";

type Sent = { call: Call; tag: number; letter: SentLetter };
/** `awaited` are those of its calls that are still away. */
type SentLetter = { to: string; from: string; awaited: Set<Sent>; timer: unknown };

/** Sends calls to their items' owners, and takes back those that an owner declines or leaves unanswered. */
export class Sender {
  forwardedCalls = 0;
  /** By tag, for as long as an answer could be of use. */
  private readonly sent = new Map<number, Sent>();
  private lastTag: number;

  constructor(
    private readonly ports: Ports,
    private readonly post: Post,
    private readonly directory: Directory,
    private readonly runHere: (call: Call) => void,
  ) {
    this.lastTag = ports.random.newToken();
  }

  /** Returns the calls that stay here. A purchase that is not `isAdmitted` goes only while there is plenty to sell. */
  forward(calls: readonly Call[], isAdmitted: boolean): readonly Call[] {
    if (this.directory.isEmpty) return calls;
    const byOwner = groupBy(calls, (call) => this.ownerFor(call, isAdmitted));
    for (const [owner, some] of byOwner) if (owner) this.send(owner, some, isAdmitted);
    return calls.filter((call) => call.undecided);
  }

  hear(from: string, { answers }: Extract<Letter, { type: "answers" }>): void {
    for (const [tag, answer, turns] of answers) {
      const sent = this.sent.get(tag);
      if (sent?.letter.to !== from) continue;
      this.sent.delete(tag);
      const { call, letter } = sent;
      const isAway = letter.awaited.delete(sent);
      if (letter.awaited.size === 0) this.ports.clock.clearTimer(letter.timer);
      // A late word still settles the doubt, unless a round here has decided the call meanwhile.
      if (!isAway && !call.undecided) continue;
      call.comeBack(null);
      if (turns) call.addTurns(turns);
      if (answer) call.answer(answer);
      else call.putBack();
      if (isAway && !call.answered) this.runHere(call);
    }
  }

  /** An owner that has closed decides nothing more, so its fences need not be waited out. */
  takeBackFrom(address: string): void {
    for (const { letter } of this.sent.values()) if (letter.to === address) this.takeBack(letter, "");
  }

  /** For every call that has been answered. */
  forget({ fence }: Call): void {
    if (fence?.side === "sender") this.sent.delete(fence.tag);
  }

  /** A cart goes to the owner with the lowest address, as every gateway would send it. */
  private ownerFor(call: Call, isAdmitted: boolean): Owner | undefined {
    if (call.hasTravelled || !call.undecided || !call.rules.settleFence) return undefined;
    const needsPlenty = !isAdmitted && call.rules.traffic === "purchases";
    let chosen: Owner | undefined;
    for (const { item } of call.claims) {
      const owner = this.directory.ownerOf(item.id);
      if (needsPlenty && !owner?.hasPlenty) return undefined;
      if (owner && (!chosen || owner.address < chosen.address)) chosen = owner;
    }
    const isOurs =
      chosen && this.post.address < chosen.address && call.claims.some(({ item }) => this.directory.owns(item.id));
    const { write } = call.command;
    return isOurs || (write && !chosen?.writerNames.includes(write.name)) ? undefined : chosen;
  }

  private send({ address: to, storeNow, heardAt }: Owner, calls: readonly Call[], isAdmitted: boolean): void {
    const { clock } = this.ports;
    const now = clock.now();
    const [from, until] = [0, FENCE_MS].map((ms) => new Date(storeNow + now - heardAt + ms).toISOString()) as [
      string,
      string,
    ];
    const firstTag = this.lastTag + 1;
    this.lastTag += calls.length;
    const forwarded = calls.map((call, index): ForwardedCall => {
      const waitMs = Math.min(FENCE_MS, call.waitLeftMs(now));
      return [firstTag + index, call.command, waitMs, call.inAnyOrder || !isAdmitted, call.isCounted];
    });
    if (!this.post.send(to, { type: "calls", from, until, calls: forwarded })) return;

    this.forwardedCalls += calls.length;
    const letter: SentLetter = { to, from, awaited: new Set(), timer: undefined };
    for (const [index, call] of calls.entries()) {
      const sent = { call, tag: firstTag + index, letter };
      this.sent.set(sent.tag, sent);
      letter.awaited.add(sent);
      call.leave();
    }
    // An answer may be waiting unread, behind a pause of this process.
    letter.timer = clock.setTimer(() => clock.nextTurn().then(() => this.takeBack(letter, until)), TAKE_BACK_AFTER_MS);
  }

  private takeBack({ to, from, awaited, timer }: SentLetter, until: string): void {
    if (awaited.size === 0) return;
    this.ports.clock.clearTimer(timer);
    this.directory.shun(to);
    for (const { call, tag } of awaited) {
      call.comeBack({ tag, from, until, side: "sender" });
      call.putBack();
      this.runHere(call);
    }
    awaited.clear();
  }
}

import { attribute } from "./attribution.js";
import { type Answer, type Command, type Routed, rulesOf } from "./command.js";
import type { StockgateError } from "./errors.js";
import { settleFence } from "./fence.js";
import { Ledger, type View } from "./ledger.js";
import { hasQueues } from "./queues/entries.js";
import { wantQueues, wantQueuesStock } from "./queues/guard.js";
import type { Random } from "./random.js";
import { unknownItem } from "./refusals.js";
import { findReservation } from "./reservation-changes.js";
import { isSameCart } from "./routing.js";
import { Rows } from "./rows.js";
import type { WriterWork } from "./writers.js";

export type Decision<R extends Routed> = {
  ledger: Ledger;
  answers: Map<R, Answer | StockgateError>;
  /** Who needs all the shards of which items. Any entry voids the decision: "not enough" takes every shard in view. */
  borrowers: Map<R, number[]>;
  /** Commands whose reservation has been amended, archived or erased since they were routed, each as it must be routed now. */
  outdated: Map<R, Command>;
  writerWork: WriterWork[number][];
};

/** An empty working copy that asks for the rows which are there whoever buys, and so are never guessed. */
export function declareUnitStates(commands: readonly Pick<Routed, "claims">[]): Rows {
  const rows = new Rows();
  for (const { claims } of commands) {
    for (const { item } of claims) if (item.unitCount !== null) rows.want("unitStates", { itemId: item.id });
  }
  return rows;
}

/** Adds what the commands read first. */
export function declareReads(commands: readonly Routed[], rows = declareUnitStates(commands)): Rows {
  for (const { command, claims } of commands) {
    rulesOf(command).reads?.(rows, command, claims);
    wantQueues(rows, claims, "lines" in command ? command.userId : null);
  }
  return rows;
}

export function declareNextReads(view: View, commands: readonly Routed[]): void {
  const { rows } = view;
  for (const { claims } of commands) if (hasQueues(claims)) wantQueuesStock(rows, claims);
  // What a command reads next may depend on that stock.
  if (commands.some(({ claims }) => hasQueues(claims)) && rows.hasUnread) return;
  for (const { command, claims } of commands) rulesOf(command).readsNext?.(rows, command, claims, view);
}

/** Applies the commands to the view in order. It does no I/O, and uses up `view.rows`. */
export function decide<R extends Routed>(view: View, commands: readonly R[], random: Random): Decision<R> {
  const ledger = new Ledger(view, random);
  const decision: Decision<R> = {
    ledger,
    answers: new Map(),
    borrowers: new Map(),
    outdated: new Map(),
    writerWork: [],
  };
  const decideOne = (routed: R): void => {
    const { command, claims, fence } = routed;
    const amended = withCurrentLines(view.rows, command);
    if (amended) return void decision.outdated.set(routed, amended);
    for (const { item } of claims) ledger.stockOf(item);
    ledger.lastReported = undefined;
    const eventsBefore = ledger.events.length;
    const answer = answerTo(ledger, routed);
    for (const { item } of claims) if (item.short > 0) ledger.payOffShortfall(ledger.stockOf(item));
    if (command.by) attribute(ledger.events.slice(eventsBefore), command.by);
    if (command.write && "reservation" in answer && answer.ok && !answer.replayed) {
      decision.writerWork.push({ ...command.write, reservation: answer.reservation });
    }
    decision.answers.set(routed, fence ? settleFence(ledger, fence, answer) : answer);
    if (ledger.needAllShards.length > 0) decision.borrowers.set(routed, ledger.needAllShards.splice(0));
  };
  for (const routed of commands) if (!rulesOf(routed.command).goesLast) decideOne(routed);
  for (const routed of commands) if (rulesOf(routed.command).goesLast) decideOne(routed);
  return decision;
}

function answerTo(ledger: Ledger, { command, claims }: Routed): Answer | StockgateError {
  const rules = rulesOf(command);
  // From the moment that its archiving begins, an item is unknown to every command that names it.
  const isGone = "sku" in command && !rules.knowsArchived && ledger.wholeStockOf(claims).item.ended === "archived";
  if (isGone) return unknownItem(command.sku);
  return rules.decide(ledger, command, claims);
}

function withCurrentLines(rows: Rows, command: Command): Command | null {
  if (!("reservationId" in command)) return null;
  const { lines, userId } = findReservation(rows, command) ?? command;
  return userId === command.userId && isSameCart(lines, command.lines) ? null : { ...command, lines, userId };
}

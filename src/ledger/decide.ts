import type { Answer, Command, Routed } from "./command.js";
import { StockgateError } from "./errors.js";
import { attribute } from "./events.js";
import type { Fence } from "./fence.js";
import type { View } from "./ledger.js";
import { Ledger } from "./ledger.js";
import type { Random } from "./random.js";
import { unknownItem } from "./refusals.js";
import { Rows } from "./rows.js";
import type { Rulebook } from "./rulebook.js";
import { isWatched } from "./rulebook.js";
import type { WriterWork } from "./writers.js";

export type Decision<R extends Routed> = {
  ledger: Ledger;
  answers: Map<R, Answer | StockgateError>;
  /** Who needs all the shards of which items. Any entry voids the decision: "not enough" takes every shard in view. */
  borrowers: Map<R, number[]>;
  /** Commands that were routed by rows which have changed since, each as it must be routed now. */
  outdated: Map<R, Command>;
  writerWork: WriterWork[number][];
};

/** An empty working copy that asks for the rows which are there whoever buys, and so are never guessed. */
export function declareItemRows(rulebook: Rulebook, commands: readonly Routed[]): Rows {
  const rows = new Rows();
  for (const { claims } of commands) for (const { item } of claims) rulebook.wantItemRows(rows, item);
  return rows;
}

/** Adds what the commands read first. */
export function declareReads({ watcher }: Rulebook, commands: readonly Routed[], rows: Rows): Rows {
  for (const { command, rules, claims } of commands) {
    rules.reads?.(rows, command, claims);
    if (isWatched(claims)) watcher.reads(rows, claims, "lines" in command ? command.userId : null);
  }
  return rows;
}

export function declareNextReads(view: View, commands: readonly Routed[]): void {
  const { rows, rulebook } = view;
  const watched = commands.filter(({ claims }) => isWatched(claims));
  for (const { claims } of watched) rulebook.watcher.readsNext(rows, claims);
  // What a command reads next may depend on those rows.
  if (watched.length > 0 && rows.hasUnread) return;
  for (const { command, rules, claims } of commands) rules.readsNext?.(rows, command, claims, view);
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
    const { command, rules, claims } = routed;
    const rerouted = rules.reroute?.(view.rows, command);
    if (rerouted) return void decision.outdated.set(routed, rerouted);
    for (const { item } of claims) ledger.stockOf(item);
    const eventsBefore = ledger.events.length;
    const answer = answerTo(ledger, routed);
    for (const { item } of claims) if (item.short > 0) ledger.payOffShortfall(ledger.stockOf(item));
    if (command.by) attribute(ledger.events.slice(eventsBefore), command.by);
    const subject = command.write && !(answer instanceof StockgateError) && rules.subjectForWriter?.(answer);
    if (command.write && subject) decision.writerWork.push({ ...command.write, subject });
    const isFenced = routed.fence && !(answer instanceof StockgateError);
    decision.answers.set(
      routed,
      (isFenced && rules.settleFence?.(ledger, routed.fence as Fence, answer, command)) || answer,
    );
    if (ledger.needAllShards.length > 0) decision.borrowers.set(routed, ledger.needAllShards.splice(0));
  };
  for (const routed of commands) if (!routed.rules.goesLast) decideOne(routed);
  for (const routed of commands) if (routed.rules.goesLast) decideOne(routed);
  return decision;
}

function answerTo(ledger: Ledger, { command, rules, claims }: Routed): Answer | StockgateError {
  // An earlier command of the round may have archived it.
  const isGone = "sku" in command && ledger.wholeStockOf(claims).item.ended === "archived";
  if (isGone) return unknownItem(command.sku);
  return rules.decide(ledger, command, claims);
}

import { Books, type View } from "./books.js";
import type { Answer, Routed } from "./commands.js";
import { decideChange } from "./decide-change.js";
import { decideReserve } from "./decide-reserve.js";
import { planRebalance } from "./rebalance-plan.js";

export type Decision<R extends Routed> = {
  books: Books;
  answers: Map<R, Answer>;
  /** Who needs all the shards of which items. Any entry voids the decision: "not enough" takes every shard in view. */
  borrowers: Map<R, number[]>;
};

/** Applies the commands to the view in order. It does no I/O and leaves its arguments as they were. */
export function decide<R extends Routed>(view: View, commands: readonly R[], newId: () => string): Decision<R> {
  const books = new Books(view, commands, newId);
  const decision: Decision<R> = { books, answers: new Map(), borrowers: new Map() };
  for (const routed of commands) {
    decision.answers.set(routed, decideOne(books, routed));
    if (books.needAllShards.length > 0) decision.borrowers.set(routed, books.needAllShards.splice(0));
  }
  return decision;
}

function decideOne(books: Books, { command, draws }: Routed): Answer {
  if (command.kind === "reserve") return decideReserve(books, command, draws);
  if (command.kind !== "rebalance") return decideChange(books, command, draws);

  let moved = 0;
  for (const draw of draws) {
    const stock = books.stockOf(draw);
    const targets = stock.complete ? planRebalance(stock.shards) : null;
    if (!stock.complete) books.needAllShards.push(draw.item.id);
    if (targets) moved += stock.redistribute(targets);
  }
  return { ok: true, moved };
}

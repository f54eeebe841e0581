import { Books, type View } from "./books.js";
import type { Answer, Routed } from "./commands.js";
import { decideChange } from "./decide-change.js";
import { decideReserve } from "./decide-reserve.js";
import { planRebalance } from "./rebalance-plan.js";

/** Void if `books.needAllShards` has entries: "not enough" may be said only with every shard in view. */
export type Decision<R extends Routed> = { books: Books; answers: Map<R, Answer> };

/** Applies the commands to the view in order. It does no I/O and leaves its arguments as they were. */
export function decide<R extends Routed>(view: View, commands: readonly R[], newId: () => string): Decision<R> {
  const books = new Books(view, commands, newId);
  return { books, answers: new Map(commands.map((routed) => [routed, decideOne(books, routed)])) };
}

function decideOne(books: Books, { command, draws }: Routed): Answer {
  if (command.kind === "reserve") return decideReserve(books, command, draws);
  if (command.kind !== "rebalance") return decideChange(books, command, draws);

  let moved = 0;
  for (const draw of draws) {
    const stock = books.stockOf(draw);
    const targets = stock.complete ? planRebalance(stock.shards) : null;
    if (!stock.complete) books.needAllShards.add(draw.item.id);
    if (targets) moved += stock.redistribute(targets);
  }
  return { ok: true, moved };
}

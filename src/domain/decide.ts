import { Books, type View } from "./books.js";
import { type Answer, isItemCommand, type Routed } from "./commands.js";
import { decideChange } from "./decide-change.js";
import { decideItem } from "./decide-item.js";
import { decideReserve } from "./decide-reserve.js";
import type { StockgateError } from "./errors.js";

export type Decision<R extends Routed> = {
  books: Books;
  /** An error is for input that only the locked rows show to be invalid. */
  answers: Map<R, Answer | StockgateError>;
  /** Who needs all the shards of which items. Any entry voids the decision: "not enough" takes every shard in view. */
  borrowers: Map<R, number[]>;
};

/** Applies the commands to the view in order. It does no I/O and leaves its arguments as they were. */
export function decide<R extends Routed>(view: View, commands: readonly R[], newId: () => string): Decision<R> {
  const books = new Books(view, commands, newId);
  const decision: Decision<R> = { books, answers: new Map(), borrowers: new Map() };
  // The others were routed by the settings as they are, so updates go last.
  const isUpdate = ({ command }: R): boolean => command.kind === "update";
  for (const routed of [...commands.filter((each) => !isUpdate(each)), ...commands.filter(isUpdate)]) {
    decision.answers.set(routed, decideOne(books, routed));
    if (books.needAllShards.length > 0) decision.borrowers.set(routed, books.needAllShards.splice(0));
  }
  return decision;
}

function decideOne(books: Books, { command, draws }: Routed): Answer | StockgateError {
  if (command.kind === "reserve") return decideReserve(books, command, draws);
  return isItemCommand(command) ? decideItem(books, command, draws) : decideChange(books, command, draws);
}

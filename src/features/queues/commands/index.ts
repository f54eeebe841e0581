import { createQueue } from "./create-queue.js";
import { grant } from "./grant.js";
import { join } from "./join.js";
import { leave, leaveHold } from "./leave.js";
import { updateQueue } from "./update-queue.js";
import { visit } from "./visit.js";

export const QUEUE_COMMANDS = { createQueue, updateQueue, join, visit, leave, leaveHold, grant };

type Own = typeof QUEUE_COMMANDS;
declare module "../../../ledger/rulebook.js" {
  interface Commands extends Own {}
}

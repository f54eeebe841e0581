import { EVENT_BATCHES } from "../features/feed/tables.js";
import { ITEM_COMMANDS } from "../features/items/commands/index.js";
import { ITEMS, SHARDS } from "../features/items/tables.js";
import { QUEUE_COMMANDS } from "../features/queues/commands/index.js";
import { queueWatcher } from "../features/queues/watcher.js";
import { RETENTION_COMMANDS } from "../features/retention/commands/index.js";
import { SALE_COMMANDS } from "../features/sales/commands/index.js";
import { wantUnitStates } from "../features/seats/seating.js";
import { SUPPORT_COMMANDS } from "../features/support/commands.js";
import type { Rulebook } from "../ledger/rulebook.js";

/** Every feature's part in a round. A new feature with commands adds one line. */
export const RULEBOOK: Rulebook = {
  commands: { ...ITEM_COMMANDS, ...SALE_COMMANDS, ...QUEUE_COMMANDS, ...SUPPORT_COMMANDS, ...RETENTION_COMMANDS },
  tables: { items: ITEMS, shards: SHARDS, events: EVENT_BATCHES },
  watcher: queueWatcher,
  wantItemRows: wantUnitStates,
};

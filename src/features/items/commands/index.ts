import { adjust } from "./adjust.js";
import { adjustUnits, countUnitsIn } from "./adjust-units.js";
import { move } from "./move.js";
import { rebalance } from "./rebalance.js";
import { reopen } from "./reopen.js";
import { setStock } from "./set-stock.js";
import { update } from "./update.js";

export const ITEM_COMMANDS = { adjust, adjustUnits, countUnitsIn, move, rebalance, reopen, setStock, update };

type Own = typeof ITEM_COMMANDS;
declare module "../../../ledger/rulebook.js" {
  interface Commands extends Own {}
}

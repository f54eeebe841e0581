import { amend, exchange } from "./amend.js";
import { confirm } from "./confirm.js";
import { extend } from "./extend.js";
import { refund } from "./refund.js";
import { expire, release } from "./release.js";
import { reserve } from "./reserve.js";
import { transfer } from "./transfer.js";

export const SALE_COMMANDS = { reserve, confirm, release, expire, extend, amend, refund, exchange, transfer };

type Own = typeof SALE_COMMANDS;
declare module "../../../ledger/rulebook.js" {
  interface Commands extends Own {}
}

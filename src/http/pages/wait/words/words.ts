import type { Situation } from "../../../../features/queues/types.js";

type Phrase =
  | "finding"
  | "needsScript"
  | "place"
  | "progress"
  | "first"
  | "ahead"
  | "estimate"
  | "underAMinute"
  | "noEstimate"
  | "ifReturned"
  | "drawAt"
  | "opensAt"
  | "orderBy"
  | "payBy"
  | "missedTurn"
  | "stay"
  | "beBack"
  | "mayClose"
  | "offline"
  | "toShop";

/** All that the page says, in one language. A number or a time takes the place of `{}`. */
export type Words = Record<Phrase, string> & {
  situations: Record<Situation | "unknown", [heading: string, why: string]>;
};

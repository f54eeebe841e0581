import type { RefusalOf } from "../../ledger/refusals.js";
export function notYourTurn(sku: string, queue: string): RefusalOf<"not_your_turn"> {
  return {
    ok: false,
    code: "not_your_turn",
    message: `"${sku}" goes to those in the queue "${queue}" first.`,
    sku,
    queue,
  };
}

export function itemInQueue(sku: string, queue: string): RefusalOf<"item_in_queue"> {
  return {
    ok: false,
    code: "item_in_queue",
    message: `"${sku}" is under "${queue}", a queue of the same kind whose times overlap.`,
    sku,
    queue,
  };
}

export function unknownQueue(queue: string): RefusalOf<"unknown_queue"> {
  return { ok: false, code: "unknown_queue", message: `No queue has the name "${queue}".`, queue };
}

export function unknownEntry(queue: string): RefusalOf<"unknown_entry"> {
  return { ok: false, code: "unknown_entry", message: `The user has no entry in a queue "${queue}".`, queue };
}

export function queueExists(queue: string): RefusalOf<"queue_exists"> {
  return { ok: false, code: "queue_exists", message: `A queue with the name "${queue}" exists already.`, queue };
}

export function queueEnded(queue: string): RefusalOf<"queue_ended"> {
  return { ok: false, code: "queue_ended", message: `The queue "${queue}" has ended.`, queue };
}

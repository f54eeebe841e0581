import type { FastifyReply } from "fastify";
import type { AdjustResult } from "../../features/items/types.js";
import type { EntryResult, QueueResult } from "../../features/queues/types.js";
import type { ReservationResult } from "../../features/sales/types.js";
import { type ReplyHeader, sendProblem } from "../problem.js";

export const REPLAY_NOTE = "A repeat has the same status, the resource as it is now, and Idempotent-Replayed: true.";

export const REPLAY_HEADER: ReplyHeader = {
  name: "Idempotent-Replayed",
  value: "true",
  description: "Present if an earlier request had made this change already.",
};

export function sendResult(
  reply: FastifyReply,
  status: number,
  result: ReservationResult | AdjustResult | QueueResult | EntryResult,
): FastifyReply {
  if (!result.ok) return sendProblem(reply, result);
  if (result.replayed) reply.header(REPLAY_HEADER.name, REPLAY_HEADER.value);
  const { ok: _ok, replayed: _replayed, ...subject } = result;
  return reply.code(status).send(Object.values(subject)[0]);
}

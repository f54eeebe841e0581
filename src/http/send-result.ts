import type { FastifyReply } from "fastify";
import type { AdjustResult, ReservationResult } from "../domain/types.js";
import { sendProblem } from "./problem.js";

export const REPLAY_NOTE = "A repeat has the same status, the resource as it is now, and Idempotent-Replayed: true.";

export function sendResult(
  reply: FastifyReply,
  status: number,
  result: ReservationResult | AdjustResult,
): FastifyReply {
  if (!result.ok) return sendProblem(reply, result);
  if (result.replayed) reply.header("idempotent-replayed", "true");
  return reply.code(status).send("item" in result ? result.item : result.reservation);
}

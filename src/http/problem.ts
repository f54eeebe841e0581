import { STATUS_CODES } from "node:http";
import type { FastifyReply } from "fastify";
import type { ErrorCode, LockErrorCode } from "../domain/errors.js";
import type { Refusal } from "../domain/types.js";

export type ProblemCode =
  Refusal["code"] | Exclude<ErrorCode, LockErrorCode> | "unauthorized" | "forbidden" | "not_found";

export const PROBLEM_TYPE = "application/problem+json";

export const STATUS_OF: Record<ProblemCode, number> = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  unknown_item: 404,
  unknown_reservation: 404,
  sold_out: 409,
  limit_reached: 409,
  not_open: 409,
  closed: 409,
  paused: 409,
  item_exists: 409,
  invalid_state: 409,
  already_paid: 409,
  refund_due: 409,
  insufficient_stock: 409,
  over_refund: 409,
  key_reused: 422,
  internal: 500,
  not_migrated: 500,
  deadlock: 503,
  busy: 503,
  unavailable: 503,
  outcome_unknown: 503,
};

/** No route runs a lock's callback, so a lock's code would be a fault of ours. */
const statusOf = (code: Problem["code"]): number => (code in STATUS_OF ? STATUS_OF[code as ProblemCode] : 500);

export type Problem = { code: ProblemCode | LockErrorCode; message: string; ok?: false; field?: string | undefined };

/** RFC 9457. Whatever else the problem carries, such as `sku`, goes out beside `code`. */
export function sendProblem(reply: FastifyReply, problem: Problem, status = statusOf(problem.code)): FastifyReply {
  const { ok: _ok, message, ...details } = problem;
  if (status === 503) reply.header("retry-after", "1");
  if (status === 401) reply.header("www-authenticate", "Bearer");
  const body = { type: "about:blank", title: STATUS_CODES[status], status, detail: message, ...details };
  return reply.code(status).type(PROBLEM_TYPE).send(body);
}

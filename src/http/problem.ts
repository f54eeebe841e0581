import { STATUS_CODES } from "node:http";
import type { FastifyReply } from "fastify";
import { OPERATIONS } from "../gateway/operations.js";
import type { ErrorCode, LockErrorCode } from "../ledger/errors.js";
import type { Refusal } from "../ledger/refusals.js";

export type ProblemCode =
  Refusal["code"] | Exclude<ErrorCode, LockErrorCode> | "unauthorized" | "forbidden" | "not_found";

export const PROBLEM_TYPE = "application/problem+json";

const REFUSALS = [...OPERATIONS.values()].flatMap(({ refusals = [] }) => refusals);

/** A refusal that an operation declares is a 409, or a 404 if it is of something unknown, unless it is listed here. */
export const STATUS_OF: Partial<Record<Problem["code"], number>> = {
  ...Object.fromEntries(REFUSALS.map((code) => [code, code.startsWith("unknown_") ? 404 : 409])),
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  cursor_expired: 410,
  key_reused: 422,
  internal: 500,
  not_migrated: 500,
  deadlock: 503,
  busy: 503,
  unavailable: 503,
  outcome_unknown: 503,
  timeout: 504,
};

/** No route runs a lock's callback, so a lock's code would be a fault of ours. */
export const statusOf = (code: Problem["code"]): number => STATUS_OF[code] ?? 500;

export type Problem = {
  code: ProblemCode | LockErrorCode;
  message: string;
  ok?: false;
  field?: string | undefined;
  retryAfterMs?: number;
};

export type ReplyHeader = { name: string; value: string; description: string };

export const HEADER_OF_STATUS: Record<number, ReplyHeader> = {
  401: { name: "WWW-Authenticate", value: "Bearer", description: "The kind of key to send." },
  503: { name: "Retry-After", value: "1", description: "Seconds to wait before sending the same request again." },
};

/** RFC 9457. Whatever else the problem carries, such as `sku`, goes out beside `code`. */
export function problemDocument(problem: Problem, status: number): object {
  const { ok: _ok, message, ...details } = problem;
  return { type: "about:blank", title: STATUS_CODES[status], status, detail: message, ...details };
}

export function sendProblem(reply: FastifyReply, problem: Problem, status = statusOf(problem.code)): FastifyReply {
  const header = HEADER_OF_STATUS[status];
  if (header) reply.header(header.name, problem.retryAfterMs ? Math.ceil(problem.retryAfterMs / 1000) : header.value);
  return reply.code(status).type(PROBLEM_TYPE).send(problemDocument(problem, status));
}

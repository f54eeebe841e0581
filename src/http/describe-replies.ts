import { EARLY_STATUSES } from "./early-refusals.js";
import { HEADER_OF_STATUS, PROBLEM_TYPE, type ProblemCode } from "./problem.js";
import { REPLAY_HEADER, REPLAY_NOTE } from "./routes/operations.js";

type Header = { description: string; required: boolean; schema: object };
type Reply = { description: string; content?: object; headers?: Record<string, Header> };
export type Replies = { description?: string; responses: Record<string, Reply> };

function problemReply(code: ProblemCode): Reply {
  return { description: code, content: { [PROBLEM_TYPE]: { schema: { $ref: "#/components/schemas/Problem" } } } };
}

/** Adds to an OpenAPI operation the statuses and headers that come from the server around its route. */
export function describeServerReplies(method: string, { description, responses }: Replies): void {
  const wrongMediaType = method === "get" ? [] : [415];
  for (const status of [...EARLY_STATUSES, ...wrongMediaType]) responses[status] ??= problemReply("invalid_request");
  responses[500] ??= problemReply("internal");

  for (const [status, reply] of Object.entries(responses)) {
    const replays = status.startsWith("2") && description === REPLAY_NOTE;
    const header = replays ? REPLAY_HEADER : HEADER_OF_STATUS[Number(status)];
    if (!header) continue;
    const schema = { type: "string", examples: [header.value] };
    reply.headers = { [header.name]: { description: header.description, required: !replays, schema } };
  }
}

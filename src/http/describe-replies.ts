import { EARLY_STATUSES } from "./early-refusals.js";
import { HEADER_OF_STATUS, PROBLEM_TYPE, type ProblemCode } from "./problem.js";
import { SANE_ID } from "./request-id.js";
import { REPLAY_HEADER, REPLAY_NOTE } from "./routes/operations.js";

type Header = { description: string; required: boolean; schema: object };
type Reply = { description: string; content?: object; headers?: Record<string, Header | { $ref: string }> };
export type Replies = { description?: string; parameters?: object[]; responses: Record<string, Reply> };

const saneId = { type: "string", pattern: SANE_ID.source.replace("\\w", "A-Za-z0-9_") };

/** What every operation refers to. */
export const REQUEST_ID_COMPONENTS = {
  parameters: {
    RequestId: {
      name: "X-Request-Id",
      in: "header",
      description: "Your id for this request. One that does not fit the reply's pattern is replaced, and not refused.",
      required: false,
      schema: { type: "string" },
    },
  },
  headers: {
    RequestId: {
      description: "The id that you sent, or a new one. The log has it as reqId.",
      required: true,
      schema: saneId,
    },
  },
};

function problemReply(code: ProblemCode): Reply {
  return { description: code, content: { [PROBLEM_TYPE]: { schema: { $ref: "#/components/schemas/Problem" } } } };
}

/** Adds to an OpenAPI operation the statuses and headers that come from the server around its route. */
export function describeServerReplies(method: string, operation: Replies): void {
  const { description, parameters = [], responses } = operation;
  operation.parameters = [...parameters, { $ref: "#/components/parameters/RequestId" }];
  const wrongMediaType = method === "get" ? [] : [415];
  for (const status of [...EARLY_STATUSES, ...wrongMediaType]) responses[status] ??= problemReply("invalid_request");
  responses[500] ??= problemReply("internal");

  for (const [status, reply] of Object.entries(responses)) {
    const replays = status.startsWith("2") && description === REPLAY_NOTE;
    const header = replays ? REPLAY_HEADER : HEADER_OF_STATUS[Number(status)];
    reply.headers = { "X-Request-Id": { $ref: "#/components/headers/RequestId" } };
    if (!header) continue;
    const schema = { type: "string", examples: [header.value] };
    reply.headers[header.name] = { description: header.description, required: !replays, schema };
  }
}

import { z } from "zod";
import type { TypedEvent } from "../../ledger/events.js";
import { fields, name, oneOf, text, wholeNumber } from "../../ledger/values.js";
import { eventPaging, eventType } from "./inputs.js";

export const CONSUMER_KINDS = ["consumer", "webhook"] as const;

/** A consumer and a webhook may share a name. */
export type ConsumerId = { kind: (typeof CONSUMER_KINDS)[number]; name: string };

export type ConsumerStatus = ConsumerId & {
  /** It is done with every event up to this one. */
  cursor: string;
  /** The events past the cursor. A very long backlog is counted only in part. */
  behind: number;
  /** The age of the oldest of them, or 0. */
  lagMs: number;
  /** How long events have waited without the cursor moving, or 0. */
  stalledMs: number;
  /** Failures in a row, so 0 once it works again. */
  failures: number;
  /** It stays after a recovery. */
  lastFailure: { at: string; message: string } | null;
  /** The events that a webhook has given up on. */
  setAside: number;
};

export type SetAsideEvent = { event: TypedEvent; at: string; reason: string; resending: boolean };
export type SetAsidePage = { setAside: SetAsideEvent[]; next: string | null };

export type ConsumeOptions = {
  /** Where a name begins that has no cursor yet. Default "start". */
  from?: "start" | "now" | null | undefined;
  /** The most events in one call. Default 1,000. */
  batchSize?: number | null | undefined;
  /** How long the callback may run. Default 10,000. */
  timeoutMs?: number | null | undefined;
};

export type WebhookSettings = {
  /** Its cursor is kept under this name, so the URL and the secret may change. */
  name: string;
  url: string;
  /** `whsec_` and at least 24 bytes in padded base64. During a rotation give several, and each signs. */
  secret: string | readonly string[];
  /** The types of event to send. Default all. */
  types?: readonly string[] | null | undefined;
  /** Where a name begins that has no cursor yet. Default "now". */
  from?: "start" | "now" | null | undefined;
  /** For one request. Default 15,000. */
  timeoutMs?: number | null | undefined;
  /** The first pause after a failure. Later ones double, up to 240 times this. Default 250. */
  retryMs?: number | null | undefined;
};

const from = oneOf("start", "now").nullish();
const timeoutMs = wholeNumber(1, 600_000).nullish();

export const consumeOptions = fields({ from, timeoutMs, batchSize: wholeNumber(1, 10_000).nullish() });
export const consumerId = fields({ kind: z.enum(CONSUMER_KINDS, 'must be "consumer" or "webhook"'), name });
export const setAsideQuery = eventPaging;

const IDS_RULE = "must be a list of 1 to 1,000 event ids";
export const resendInput = fields({
  ids: z
    .array(text(/^\d{1,15}$/, "an event's id"), IDS_RULE)
    .min(1)
    .max(1000)
    .nullish(),
});
export type ResendInput = z.output<typeof resendInput>;

function isHttpUrl(value: unknown): boolean {
  try {
    const { protocol, username, password } = new URL(value as string);
    decodeURIComponent(`${username}:${password}`);
    return typeof value === "string" && ["http:", "https:"].includes(protocol);
  } catch {
    return false;
  }
}

const LEAST_SECRET_BYTES = 24;

/** Receivers' libraries decode it strictly. */
function isSecret(value: unknown): boolean {
  if (typeof value !== "string") return false;
  const encoded = value.replace(/^whsec_/, "");
  const bytes = Buffer.from(encoded, "base64");
  return bytes.length >= LEAST_SECRET_BYTES && bytes.toString("base64") === encoded;
}

const webhook = fields({
  name,
  url: z.custom<string>(isHttpUrl, "must be an http:// or https:// URL, with any credentials percent-encoded"),
  secret: z.custom<WebhookSettings["secret"]>(
    (value) => (Array.isArray(value) ? value.length > 0 && value.every(isSecret) : isSecret(value)),
    `must be whsec_ and at least ${LEAST_SECRET_BYTES} random bytes in base64 with its = padding, or a list of such secrets. Make one with: echo whsec_$(openssl rand -base64 32)`,
  ),
  types: z.array(eventType, "must be a list of event types").min(1).nullish(),
  from,
  timeoutMs,
  retryMs: wholeNumber(1, 60_000).nullish(),
});

export const webhookList = z
  .array(webhook, "must be a list")
  .refine((all) => new Set(all.map((each) => each.name)).size === all.length, "must each have a name of their own");

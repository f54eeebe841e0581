import { z } from "zod";
import { attribution } from "../../ledger/events.js";
import {
  CURSOR_RULE,
  fields,
  flag,
  holdMs,
  key,
  list,
  name,
  pageSize,
  text,
  time,
  userId,
  wholeNumber,
} from "../../ledger/values.js";
import { identities, line } from "../sales/inputs.js";
import { ENTRY_STATES } from "./types.js";

const URL_RULE = "must be an http:// or https:// URL of at most 2,048 characters";

function isLanguageTag(tag: string): boolean {
  try {
    return Intl.getCanonicalLocales(tag).length > 0;
  } catch {
    return false;
  }
}

const settings = {
  startsAt: time.nullish(),
  drawAt: time.nullish(),
  endsAt: time.nullish(),
  grantMs: holdMs.nullish(),
  maxActive: wholeNumber(0, 10_000).nullish(),
  strict: flag.nullish(),
  absentAfterMs: wholeNumber(0, 3_600_000)
    .refine((ms) => ms === 0 || ms >= 300, "must be 0, or at least 300")
    .nullish(),
  returnUrl: z
    .url({ protocol: /^https?$/, error: URL_RULE })
    .max(2048, URL_RULE)
    .nullish(),
  locale: name.refine(isLanguageTag, 'must be a language tag, such as "de" or "pt-BR"').nullish(),
  title: key.nullish(),
};

export const createQueueInput = fields({
  name,
  skus: list(name, 1, 100).refine((skus) => new Set(skus).size === skus.length, "must name each item once"),
  grants: z.enum(["turn", "hold"], 'must be "turn" or "hold"'),
  ...settings,
  ...attribution,
});

export const updateQueueInput = fields({ ...settings, ...attribution });

export const joinInput = fields({ userId, lines: list(line, 1, 10).nullish(), identities: identities.nullish() });

export const listEntriesQuery = fields({
  state: z.enum(ENTRY_STATES, `must be one of ${ENTRY_STATES.join(", ")}`).nullish(),
  after: text(/^\d{1,16}_\d{1,5}_[A-Za-z0-9_-]{1,700}$/, CURSOR_RULE).nullish(),
  limit: pageSize.nullish(),
});

export const listQueuesQuery = fields({ after: name.nullish(), limit: pageSize.nullish() });

export const pollOptions = fields({ peek: flag.nullish() });

export const entryToken = text(/^[\w-]{24}$/, "the token of an entry");

export type CreateQueueInput = z.output<typeof createQueueInput>;
export type UpdateQueueInput = z.output<typeof updateQueueInput>;
export type PollOptions = z.output<typeof pollOptions>;
export type ListEntriesQuery = z.output<typeof listEntriesQuery>;
export type JoinInput = z.output<typeof joinInput>;
export type ListQueuesQuery = z.output<typeof listQueuesQuery>;

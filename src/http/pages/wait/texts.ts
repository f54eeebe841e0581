import type { PublicEntry, Situation } from "../../../features/queues/types.js";
import type { Words } from "./words/words.js";

/** By the id of the element that shows each. */
export type Texts = Record<
  "queue" | "heading" | "why" | "when" | "missed" | "position" | "ahead" | "estimate" | "advice",
  string
>;

/** The time that matters in a situation, and the phrase that gives it. */
const TIMES: Partial<Record<Situation, ["drawAt" | "opensAt" | "grantedUntil", Exclude<keyof Words, "situations">]>> = {
  draw: ["drawAt", "drawAt"],
  not_open: ["opensAt", "opensAt"],
  turn: ["grantedUntil", "orderBy"],
  hold: ["grantedUntil", "payBy"],
};
const TIME_FORMAT = {
  month: "long",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
} as const;

const WITHOUT_PLACE: Situation[] = ["closed", "cancelled", "turn", "next_queue", "queue_ended"];

/** It has a place that may still get it something. A turn in which nothing can be bought ends in that place. */
export function isInLine({ state, grants, situation }: PublicEntry): boolean {
  return !WITHOUT_PLACE.includes(situation) && (state === "waiting" || (state === "granted" && grants === "turn"));
}

/** Only its place stands between it and a grant. */
export const isMovingUp = ({ situation }: PublicEntry): boolean => situation === "others_ahead" || situation === "next";

function span(ms: number, locale: string): string {
  const minutes = Math.round(ms / 60_000);
  const inUnits = (value: number, unit: string): string =>
    new Intl.NumberFormat(locale, { style: "unit", unit, unitDisplay: "long" }).format(Math.round(value));
  if (minutes < 120) return inUnits(minutes < 15 ? minutes : Math.round(minutes / 5) * 5, "minute");
  return minutes < 48 * 60 ? inUnits(minutes / 60, "hour") : inUnits(minutes / 1440, "day");
}

function estimateOf(entry: PublicEntry, words: Words, locale: string): string {
  const ms = entry.estimatedWaitMs;
  if (entry.reason === "sold_out") return words.ifReturned;
  if (ms === null) return isMovingUp(entry) ? words.noEstimate : "";
  return ms < 60_000 ? words.underAMinute : words.estimate.replace("{}", span(ms, locale));
}

function whenOf(entry: PublicEntry, words: Words, locale: string): string {
  const [field, phrase] = TIMES[entry.situation] ?? [];
  const time = field && entry[field];
  return time && phrase ? words[phrase].replace("{}", new Date(time).toLocaleString(locale, TIME_FORMAT)) : "";
}

/** Null is an entry that does not exist. */
export function textsOf(entry: PublicEntry | null, words: Words, locale: string): Texts {
  const [heading, why] = words.situations[entry?.situation ?? "unknown"];
  const texts = { heading, why, queue: "", when: "", missed: "", position: "", ahead: "", estimate: "", advice: "" };
  if (!entry) return texts;
  texts.queue = entry.title ?? entry.queue;
  texts.when = whenOf(entry, words, locale);
  if (!isInLine(entry)) return texts;
  texts.advice = entry.grants === "hold" ? words.mayClose : entry.absentAfterMs > 0 ? words.stay : words.beBack;
  if (entry.missedTurn) texts.missed = words.missedTurn;
  if (entry.position === null) return texts;
  texts.position = entry.position.toLocaleString(locale);
  texts.ahead =
    entry.position === 1 ? words.first : words.ahead.replace("{}", (entry.position - 1).toLocaleString(locale));
  texts.estimate = estimateOf(entry, words, locale);
  return texts;
}

/// <reference lib="dom" />

import type { PublicEntry } from "../../../features/queues/types.js";
import { isInLine, isMovingUp, type Texts, textsOf } from "./texts.js";
import type { Words } from "./words/words.js";

const POLL_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 4000;
/** A screen reader that read out every new place would never be quiet. */
const SPEAK_PLACE_EVERY_MS = 60_000;
/** A hold's deadline is shown for this long before the page goes to the shop, or for a tenth of a short one. */
const READING_MS = 8000;

const byId = <Element extends HTMLElement>(id: string): Element => document.getElementById(id) as Element;
const { words, isUnknown }: { words: Words; isUnknown: boolean } = JSON.parse(byId("given").textContent as string);

/** Leaves alone what has not changed, or a screen reader would say it again. */
function write(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let spokenAt = Number.NEGATIVE_INFINITY;

/** Until it is time to speak again, a place that is out of date is taken away. */
function speakPlace({ position, estimate }: Texts): void {
  const place = position && `${words.place}: ${position}. ${estimate}`;
  if (place === byId("spoken").textContent) return;
  const isDue = performance.now() - spokenAt >= SPEAK_PLACE_EVERY_MS;
  if (isDue) spokenAt = performance.now();
  write("spoken", isDue ? place : "");
}

type Past = { farthest: number; missedTurn: boolean };

/** The history's state outlives a reload, and needs no cookie or storage. */
function remember(entry: PublicEntry | null): Past {
  const before: Past = { farthest: 0, missedTurn: false, ...history.state };
  const past =
    entry && isInLine(entry)
      ? { farthest: Math.max(before.farthest, entry.position ?? 0), missedTurn: before.missedTurn || entry.missedTurn }
      : { farthest: 0, missedTurn: false };
  if (past.farthest !== before.farthest || past.missedTurn !== before.missedTurn) history.replaceState(past, "");
  return past;
}

function show(entry: PublicEntry | null): void {
  const { farthest, missedTurn } = remember(entry);
  const texts = textsOf(entry && { ...entry, missedTurn }, words, document.documentElement.lang);
  for (const [id, text] of Object.entries({ ...texts, connection: "" })) write(id, text);
  speakPlace(texts);
  const place = entry && isMovingUp(entry) && `${texts.position} · `;
  document.title = (document.hidden && texts.missed) || (place || "") + texts.heading;
  byId("place").hidden = !texts.position;
  const progress = byId<HTMLProgressElement>("progress");
  progress.hidden = entry?.reason === "sold_out";
  progress.value = (farthest - (entry?.position ?? 0) + 1) / (farthest + 1);
  const onward = byId<HTMLAnchorElement>("onward");
  onward.hidden = !entry?.returnUrl || isInLine(entry);
  if (entry?.returnUrl) onward.href = entry.returnUrl;
}

let holdSeenAt: number | null = null;

function isTimeToGo({ situation, grantedUntil, now }: PublicEntry): boolean {
  if (document.hidden || situation !== "hold") {
    holdSeenAt = null;
    return !document.hidden && situation === "turn";
  }
  holdSeenAt ??= performance.now();
  const leftMs = Date.parse(grantedUntil as string) - Date.parse(now);
  return performance.now() - holdSeenAt >= Math.min(READING_MS, leftMs / 10);
}

/** Null only if the gateway itself says that there is no such entry. */
async function fetchEntry(signal: AbortSignal): Promise<PublicEntry | null> {
  // A tab that is out of sight must not take up a turn that nobody sees.
  const path = `../entries/${location.pathname.split("/").pop()}${document.hidden ? "?peek=true" : ""}`;
  const reply = await fetch(path, { signal, cache: "no-store" });
  const body = await reply.json();
  if (reply.ok && body.state) return body;
  if (body.code === "unknown_entry") return null;
  throw new Error(`Status ${reply.status}`);
}

let [timer, failures] = [0, 0];
let latest: AbortController | undefined;

/** With jitter, so that a crowd that came together does not poll together. */
function pollIn(ms: number): void {
  timer = window.setTimeout(poll, ms * (1 + Math.random() / 5));
}

/** Takes the place of any poll that is planned or under way. */
async function poll(): Promise<void> {
  const mine = new AbortController();
  clearTimeout(timer);
  latest?.abort();
  latest = mine;
  timer = window.setTimeout(() => mine.abort(), POLL_TIMEOUT_MS);
  const entry = await fetchEntry(mine.signal).catch(() => undefined);
  if (latest !== mine) return;
  clearTimeout(timer);
  if (entry === undefined) {
    write("connection", words.offline);
    write("estimate", "");
    return pollIn(Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures++));
  }
  failures = 0;
  show(entry);
  if (entry?.returnUrl && isTimeToGo(entry)) location.replace(entry.returnUrl);
  // Also once it has ended, since its order may change, or the shop may join it again.
  else if (entry) pollIn(entry.pollAfterMs);
}

document.title = words.finding;
write("heading", words.finding);
write("label", words.place);
write("onward", words.toShop);
byId("progress").ariaLabel = words.progress;
if (isUnknown) show(null);
else {
  // A browser slows or stops the timers of a hidden tab, and a waiting room passes over those who do not poll.
  document.addEventListener("visibilitychange", () => {
    holdSeenAt = null;
    if (!document.hidden) void poll();
  });
  window.addEventListener("online", poll);
  void poll();
}

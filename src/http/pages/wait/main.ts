/// <reference lib="dom" />

// This script is put inside the page, so it can import only types.
import type { PublicEntry, WaitReason } from "../../../features/queues/types.js";

const POLL_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 4000;
/** A screen reader that read out every new place would never be quiet. */
const SPEAK_PLACE_EVERY_MS = 60_000;

type Words = { heading: string; why: string };

const UNKNOWN: Words = {
  heading: "We cannot find your place",
  why: "This link is incomplete or no longer in use. Go back to the shop to join the queue.",
};

const byId = <Element extends HTMLElement>(id: string): Element => document.getElementById(id) as Element;
const whole = (value: number): string => value.toLocaleString("en-US");

/** Leaves alone what has not changed, or a screen reader would say it again. */
function write(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function span(ms: number): string {
  const minutes = Math.round(ms / 60_000);
  if (ms < 60_000) return "less than a minute";
  if (minutes === 1) return "about a minute";
  if (minutes < 90) return `about ${minutes < 15 ? minutes : Math.round(minutes / 5) * 5} minutes`;
  return minutes < 48 * 60 ? `about ${Math.round(minutes / 60)} hours` : `about ${Math.round(minutes / 1440)} days`;
}

/** By the server's clock, since the phone's may be wrong. */
const msUntil = (time: string | null, { now }: PublicEntry): number => Date.parse(time ?? now) - Date.parse(now);

function wordsOfWait(entry: PublicEntry): Words {
  const isRoom = entry.grants === "turn";
  const heading = isRoom ? "You are in the queue" : "You are on the waiting list";
  const words: Record<WaitReason, Words> = {
    draw: {
      heading: "You are in the draw",
      why: `Places are drawn at random in ${span(msUntil(entry.drawAt, entry))}. Everybody who joins before then has the same chance.`,
    },
    others_ahead: { heading, why: "People are served in order, as fast as those before them finish." },
    too_few_units: {
      heading,
      why: isRoom
        ? "All that is left is in other people's carts. What they do not buy comes back to this queue."
        : "There is not enough for your order now. What comes back is offered to this list first.",
    },
    sold_out: { heading: "Sold out", why: "Everything has been sold. You keep your place in case more comes back." },
    paused: { heading: "The sale is paused", why: "You keep your place until it goes on." },
    not_open: { heading: "The sale has not opened yet", why: "You have your place for when it does." },
    closed: { heading: "The sale has closed", why: "Nothing more is being sold." },
  };
  return words[entry.reason ?? "others_ahead"];
}

function wordsOf(entry: PublicEntry): Words {
  const left = span(msUntil(entry.grantedUntil, entry));
  switch (entry.state) {
    case "waiting":
      return wordsOfWait(entry);
    case "granted":
      return entry.grants === "turn"
        ? { heading: "It is your turn", why: `Go to the shop now. You have ${left} to order.` }
        : { heading: "Your order is being held for you", why: `Go to the shop now. You have ${left} to pay.` };
    case "done":
      return { heading: "You have had your turn", why: "The shop has your order." };
    case "lapsed":
      return entry.grantedUntil
        ? {
            heading: "Your time ran out",
            why: "Your turn has gone to the next person. The shop may let you join again.",
          }
        : { heading: "Your wait has ended", why: "This queue can no longer serve you. The shop may have more to say." };
    case "left":
      return { heading: "You have left the queue", why: "If you join again, you get a new place." };
  }
}

function estimateOf({ estimatedWaitMs, reason }: PublicEntry): string {
  if (estimatedWaitMs !== null) return `Your wait is ${span(estimatedWaitMs)}, at the recent pace.`;
  return reason === "others_ahead" ? "We cannot tell yet how long it will take." : "";
}

function adviceOf({ state, reason, grants }: PublicEntry): string {
  if (state !== "waiting" || reason === "closed") return "";
  return grants === "turn"
    ? "Keep this page open. It updates by itself, and reloading is safe. If you leave, you keep your place, but others may pass you until you are back. A place is no promise that anything will be left."
    : "You keep your place if you close this page. Open the same link to look again.";
}

let spoken = { words: "", at: 0 };

function showWords({ heading, why }: Words, place = ""): void {
  write("heading", heading);
  write("why", why);
  // Without its figures, so that a time that counts down is not news.
  const words = (heading + why).replace(/\d/g, "");
  if (words === spoken.words && performance.now() - spoken.at < SPEAK_PLACE_EVERY_MS) return;
  write("spoken", `${heading}. ${why} ${place}`);
  spoken = { words, at: performance.now() };
}

function showPlace(position: number): void {
  // The history's state outlives a reload, and needs no cookie or storage.
  const farthest = Math.max(position, Number(history.state) || 0);
  if (farthest !== history.state) history.replaceState(farthest, "");
  byId<HTMLProgressElement>("progress").value = (farthest - position + 1) / (farthest + 1);
  write("position", whole(position));
  const ahead = position === 2 ? "1 person is" : `${whole(position - 1)} people are`;
  write("ahead", position === 1 ? "You are next." : `${ahead} ahead of you.`);
}

function show(entry: PublicEntry | null): void {
  const words = entry ? wordsOf(entry) : UNKNOWN;
  const position = entry?.reason === "closed" ? null : (entry?.position ?? null);
  const estimate = entry ? estimateOf(entry) : "";
  const isStopped = entry?.reason === "sold_out" || entry?.reason === "paused";
  document.title = position === null || isStopped ? words.heading : `Place ${whole(position)} · ${words.heading}`;
  showWords(words, position === null ? "" : `Your place is ${whole(position)}. ${estimate}`);
  byId("place").hidden = position === null;
  byId("progress").hidden = entry?.reason === "sold_out";
  if (position !== null) showPlace(position);
  write("queue", entry?.queue ?? "");
  write("estimate", estimate);
  write("advice", entry ? adviceOf(entry) : "");
  write("connection", "");
  const onward = byId<HTMLAnchorElement>("onward");
  onward.hidden = !entry?.returnUrl || entry.state === "waiting";
  if (entry?.returnUrl) onward.href = entry.returnUrl;
}

/** Null only if the gateway itself says that there is no such entry. */
async function fetchEntry(signal: AbortSignal): Promise<PublicEntry | null> {
  const reply = await fetch(`../entries/${location.pathname.split("/").pop()}`, { signal, cache: "no-store" });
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
    write("connection", "The connection is lost, so this may be out of date. You keep your place, and we keep trying.");
    write("estimate", "");
    return pollIn(Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures++));
  }
  failures = 0;
  show(entry);
  if (entry?.state === "granted" && entry.returnUrl) location.replace(entry.returnUrl);
  else if (entry?.state === "waiting" || entry?.state === "granted") pollIn(entry.pollAfterMs);
}

// A browser slows or stops the timers of a hidden tab, and a waiting room passes over those who do not poll.
document.addEventListener("visibilitychange", () => document.hidden || poll());
window.addEventListener("online", poll);
void poll();

import { call, type Problem, useKey } from "./api.js";
import { byId, count, show } from "./dom.js";
import { showHealth } from "./health.js";
import { refreshItems, showActive } from "./items.js";
import { type ServiceStats, showTraffic } from "./traffic.js";
import { refreshWaits } from "./waits.js";

const main = document.querySelector("main") as HTMLElement;
const signIn = byId("sign-in");
const key = byId<HTMLInputElement>("key");
let hasTriedKey = false;

function showPill(id: string, tone: string, text: string): void {
  Object.assign(byId(id), { className: `pill ${tone}`, hidden: false });
  show(byId(id), text);
}

async function refreshStats(): Promise<void> {
  const stats = await call<ServiceStats>("GET", "stats");
  const { startedAt, queues, breaker } = stats;
  const waiting = Object.values(queues).reduce((sum, each) => sum + each, 0);
  show(byId("process"), `Up since ${new Date(startedAt).toLocaleString()} · Calls under way: ${count(waiting)}`);
  if (breaker) showPill("redis", breaker.open ? "bad" : "good", breaker.open ? "Redis is away" : "Redis is up");
  else showPill("redis", "", "No Redis");
  showPill("link", "good", "Live");
  [main.hidden, main.className] = [false, ""];
  showTraffic(stats);
  showHealth(stats.subjects);
  showActive(stats.activeSkus);
}

function onStatsFailed({ status, message }: Problem): void {
  main.className = "stale";
  const needsKey = status === 401 || status === 403;
  showPill("link", needsKey ? "" : "bad", needsKey ? "Locked" : message);
  if (!needsKey) return;
  [main.hidden, signIn.hidden] = [true, false];
  show(byId("key-problem"), status === 403 ? message : hasTriedKey ? "That is not the admin key." : "");
  key.focus();
}

/** One request at a time for each part, and none while the tab is hidden or the key is wanted. */
async function poll(everyMs: number, isWanted: () => boolean, refresh: () => Promise<void>): Promise<void> {
  for (;;) {
    const isDue = !document.hidden && isWanted();
    await Promise.all([isDue && refresh(), new Promise((resolve) => setTimeout(resolve, isDue ? everyMs : 100))]);
  }
}

/** A part that cannot be read says why, and its last figures fade. */
function pollPart(id: string, everyMs: number, refresh: () => Promise<void>): void {
  const report = (message: string): void => {
    show(byId(`${id}-problem`), message);
    byId(id).classList.toggle("stale", message !== "");
  };
  void poll(
    everyMs,
    () => !main.hidden,
    () =>
      refresh().then(
        () => report(""),
        (problem: Problem) => report(problem.message),
      ),
  );
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  // A header cannot carry anything else, and the browser's refusal would read as an outage.
  useKey(/^[ -\xff]*$/.test(key.value) ? key.value.trim() : "");
  [key.value, hasTriedKey, signIn.hidden] = ["", true, true];
});

void poll(
  1000,
  () => signIn.hidden === true,
  () => refreshStats().catch(onStatsFailed),
);
pollPart("items", 1000, refreshItems);
pollPart("waits", 2000, refreshWaits);

import { beforeAll, expect, test } from "vitest";
import { useYard } from "../support/yard.js";
import { check } from "./checker/check.js";
import { runFaults } from "./run-faults.js";
import { openStage } from "./stage.js";

const FAULTS = [
  "redis-flushed",
  "redis-out-of-memory",
  "redis-back-with-old-data",
  "counter-too-high",
  "counter-too-low",
  "gateway-killed-after-commit",
  "commit-reply-cut",
  "commit-arrives-late",
  "mysql-killed",
  "sigterm-in-a-rush",
  "queue-of-holds-loses-a-gateway-and-redis",
];

const shared = useYard(async (yard) => {
  const [mysql, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  return { stage: await openStage(yard, { mysql, redis, gateways: 2, perSecond: 40, seed: 7 }) };
});

let run = null;
beforeAll(async () => {
  const { stage } = shared;
  await runFaults(stage, stage.random.shuffle(FAULTS));
  run = { ledger: await stage.finish(), history: stage.history };
}, 180_000);

test("a seeded sale with eleven faults breaks no promise", () => {
  expect(check(run.history, run.ledger, { timed: false })).toEqual({});
  expect(run.history.calls.map(({ code }) => code)).toEqual(expect.arrayContaining(["ok", "sold_out", "no_reply"]));
  expect(run.history.calls.some(({ replayed }) => replayed)).toBe(true);
  const statuses = run.ledger.reservations.map(({ status }) => status);
  expect(statuses).toEqual(expect.arrayContaining(["confirmed", "released", "expired"]));
});

/** The real record, and ways to tamper with a copy that leave its sums in balance, as a subtle bug would. */
function copyOfRun() {
  const { history, ledger } = structuredClone(run);
  const callsOf = (row) => history.calls.filter((call) => call.key === row.key || call.id === row.id);
  /** A reservation of one line, with one call that won it and no other. */
  const lone = (status, sku = "wide") => {
    const isLone = (row) => callsOf(row).length === 1 && callsOf(row)[0].code === "ok";
    const row = ledger.reservations.find(
      (each) => each.status === status && each.lines.length === 1 && each.lines[0].sku === sku && isLone(each),
    );
    return { row, call: callsOf(row)[0], events: ledger.events.filter(({ id }) => id === row.id) };
  };
  const book = ({ userId, lines: [{ sku, quantity }] }, figure, sign) => {
    const item = ledger.items.find((each) => each.sku === sku);
    item[figure] += sign * quantity;
    item.available -= sign * quantity;
    ledger.totals.find((total) => total.sku === sku && total.userId === userId).units += sign * quantity;
  };
  const remove = (list, ...entries) => entries.map((entry) => list.splice(list.indexOf(entry), 1));
  return { history, ledger, lone, book, remove };
}

const PLANTED = {
  "an oversell": [
    "no oversell",
    /oversold by 1/,
    ({ ledger }) => {
      const item = ledger.items.find(({ sku }) => sku === "wide");
      Object.assign(item, { stock: item.sold - 1, available: -1 });
    },
  ],
  "an oversell that a later return covers up": [
    "no oversell",
    /oversold/,
    ({ ledger, lone }) => {
      const item = ledger.items.find(({ sku }) => sku === "wide");
      Object.assign(item, { stock: item.sold, available: 0 });
      lone("expired").events[1].at = ledger.readAt;
    },
  ],
  "a lost acknowledged sale": [
    "answered means committed",
    /which is lost/,
    ({ ledger, lone, book, remove }) => {
      const { row, events } = lone("confirmed");
      remove(ledger.reservations, row);
      remove(ledger.events, ...events);
      book(row, "sold", -1);
    },
  ],
  "a double sale": [
    "once only",
    /has 2 reservations/,
    ({ ledger, lone, book }) => {
      const { row, events } = lone("confirmed");
      ledger.reservations.push({ ...row, id: "twin" });
      ledger.events.push({ ...events[0], id: "twin" });
      book(row, "sold", 1);
    },
  ],
  "a false sold-out": [
    "no false sold-out",
    /was sold_out/,
    ({ history, ledger }) => {
      // A true one, moved to just before the item's first sale.
      const call = history.calls.find(({ code, sku }) => code === "sold_out" && sku.startsWith("scarce"));
      const sales = ledger.reservations.filter(({ lines }) => lines.some(({ sku }) => sku === call.sku));
      const firstAt = Math.min(...sales.map(({ createdAt }) => createdAt));
      Object.assign(call, { startedAt: firstAt - 10, endedAt: firstAt - 1 });
    },
  ],
  "a winner's retry that is refused": [
    "once only",
    /though its key had won/,
    ({ history, ledger, lone }) => {
      const late = { startedAt: ledger.readAt, endedAt: ledger.readAt, code: "limit_reached", reservation: undefined };
      history.calls.push({ ...lone("confirmed").call, ...late });
    },
  ],
  "a busy that sold": [
    "answered means committed",
    /replies to that were: busy/,
    ({ lone }) => {
      Object.assign(lone("confirmed").call, { code: "busy", retryAfter: "1", reservation: undefined });
    },
  ],
  "an answer before COMMIT": [
    "answered means committed",
    /before its COMMIT/,
    ({ history, lone }) => {
      const { call, events } = lone("confirmed");
      history.commits.set(events[0].batch, { absentAt: call.endedAt + 1, seenAt: call.endedAt + 2 });
    },
  ],
  "a call that a living gateway never answers": [
    "bounded",
    /got no reply/,
    ({ history, lone }) => {
      history.calls.push({ ...lone("confirmed").call, gateway: "alive", code: "no_reply", reservation: undefined });
    },
  ],
  "a hold that expires early": [
    "holds come back",
    /before its deadline/,
    ({ lone }) => {
      const { row, events } = lone("expired");
      events[1].at = row.expiresAt - 1;
    },
  ],
  "a deadline by a clock that is behind": [
    "holds come back",
    /by another clock/,
    ({ lone }) => {
      const { row } = lone("expired");
      Object.assign(row, { createdAt: row.createdAt - 3_600_000, expiresAt: row.expiresAt - 3_600_000 });
    },
  ],
  "a hold that never comes back": [
    "holds come back",
    /never came back/,
    ({ ledger, lone, book, remove }) => {
      const { row, events } = lone("expired");
      row.status = "held";
      remove(ledger.events, events[1]);
      book(row, "held", 1);
    },
  ],
};

test.each(Object.keys(PLANTED))("the checker catches %s, and blames only that promise", (name) => {
  const [promise, words, plant] = PLANTED[name];
  const copy = copyOfRun();
  plant(copy);
  const broken = check(copy.history, copy.ledger, { timed: false });
  expect(broken).toEqual({ [promise]: expect.arrayContaining([expect.stringMatching(words)]) });
});

test("a timed check also catches a slow answer, and a hold that comes back late", () => {
  const { history, ledger, lone } = copyOfRun();
  const [sale, hold] = [lone("confirmed"), lone("expired")];
  sale.call.endedAt += 60_000;
  history.commits.get(hold.events[1].batch).seenAt += 600_000;
  const broken = check(history, ledger, { timed: true });
  expect(broken.bounded).toContainEqual(expect.stringContaining(sale.call.key));
  expect(broken["holds come back"]).toContainEqual(expect.stringContaining(hold.row.id));
});

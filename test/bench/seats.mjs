import assert from "node:assert/strict";
import { createPool } from "mysql2/promise";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { Latencies } from "../../dist/tools/rehearsal/latencies.js";
import { measure, userOf, won } from "./measure.mjs";

const SEATS = 50_000;
const SEATS_IN_A_ROW = 25;

const seatsOf = (count) =>
  Array.from({ length: count }, (_, at) => {
    const row = Math.floor(at / SEATS_IN_A_ROW);
    return {
      id: `${row}-${at % SEATS_IN_A_ROW}`,
      section: `S${Math.floor(row / 40)}`,
      row: `${row % 40}`,
      place: at % SEATS_IN_A_ROW,
    };
  });
const partyOf = (least) => least + Math.floor(Math.random() * (7 - least));
const oneLine = (sku, quantity) => [{ sku, quantity }];
let buyers = 0;

/** Parties come until each item has refused the smallest. */
async function sellOut(gateway, skus, { callers }, least = 1, linesOf = oneLine) {
  const [open, latencies, stop] = [[...skus], new Latencies(), new AbortController()];
  const startedAt = performance.now();
  await drive({ callers, visits: Infinity, untilMs: Infinity, signal: stop.signal }, async (index, dueAtMs) => {
    const [sku, quantity] = [open[index % open.length], partyOf(least)];
    const result = await gateway.reserve({
      userId: userOf(buyers++),
      idempotencyKey: crypto.randomUUID(),
      lines: linesOf(sku, quantity),
      waitMs: 30_000,
    });
    if (result.ok) return latencies.add(performance.now() - dueAtMs);
    assert(["sold_out", "not_together"].includes(result.code), result.message);
    if (quantity === least && open.includes(sku)) open.splice(open.indexOf(sku), 1);
    if (open.length === 0) stop.abort();
  });
  const figures = latencies.take();
  return { ...figures, perSecond: (figures.count * 1000) / (performance.now() - startedAt) };
}

async function create(gateway, sku, stock) {
  won(await gateway.items.create({ sku, perUserLimit: 6, ...(stock ? { stock } : { units: seatsOf(SEATS) }) }));
  return sku;
}

/** What a shop would write by hand: each party locks the first free run, in a transaction of its own. */
async function transactionPerParty({ mysql }, load) {
  const pool = createPool({ uri: mysql, connectionLimit: 4 });
  await pool.query("create table seats (id int primary key, line int, owner varchar(36), key (owner, id))");
  await pool.query("insert into seats values ?", [
    Array.from({ length: SEATS }, (_, id) => [id, Math.floor(id / SEATS_IN_A_ROW), null]),
  ]);
  const figures = await measure(
    async () => {
      const [size, connection] = [partyOf(1), await pool.getConnection()];
      await connection.query("set transaction isolation level read committed");
      await connection.query("begin");
      const [free] = await connection.query(
        "select id, line from seats where owner is null order by id limit 50 for update",
      );
      const first = free.find(
        ({ id, line }, at) => free[at + size - 1]?.id === id + size - 1 && free[at + size - 1].line === line,
      );
      await connection.query("update seats set owner = uuid() where id between ? and ?", [
        first.id,
        first.id + size - 1,
      ]);
      await connection.query("commit").finally(() => connection.release());
    },
    { ...load, warmUpMs: 1000, measureMs: 1500 },
  );
  await pool.end();
  return figures;
}

export async function oneSellOut(gateway, load, sell = (sku) => sellOut(gateway, [sku], load)) {
  won(await gateway.items.create({ sku: "warm-up", perUserLimit: 6, units: seatsOf(SEATS / 4) }));
  await sell("warm-up");
  const figures = await sell(await create(gateway, "hall"));
  assert.deepEqual(await gateway.items.audit("hall"), { ok: true, problems: [] });
  return figures;
}

/** The same, with half of each party as children. */
export const typedSellOut = (gateway, load) =>
  oneSellOut(gateway, load, async (hall) => {
    for (const type of ["adult", "child"])
      won(await gateway.items.create({ sku: `${hall}-${type}`, unlimited: true, pools: [hall] }));
    return sellOut(gateway, [hall], load, 1, (_, size) => [
      ...oneLine(`${hall}-adult`, Math.ceil(size / 2)),
      ...(size > 1 ? oneLine(`${hall}-child`, Math.floor(size / 2)) : []),
    ]);
  });

export async function oneHall(gateway, load, urls) {
  // It also warms this process up.
  await sellOut(gateway, [await create(gateway, "no singles")], load, 2);
  const strandedShare = (await gateway.items.get("no singles")).available / SEATS;
  const plain = await sellOut(gateway, [await create(gateway, "plain", SEATS)], load);
  const seated = await sellOut(gateway, [await create(gateway, "hall")], load);

  await create(gateway, "watched");
  let [isSelling, answerBytes] = [true, 0];
  const pollers = Array.from({ length: 2000 }, async () => {
    while (isSelling) answerBytes = (await gateway.items.availability("watched")).free.length;
  });
  const watched = await sellOut(gateway, ["watched"], load);
  isSelling = false;
  await Promise.all(pollers);
  assert.deepEqual(await gateway.items.audit("hall"), { ok: true, problems: [] });
  return {
    ...seated,
    strandedShare,
    answerBytes,
    againstPlain: seated.perSecond / plain.perSecond,
    besidePollers: watched.perSecond / seated.perSecond,
    againstByHand: seated.perSecond / (await transactionPerParty(urls, load)).perSecond,
  };
}

export async function tenHalls(gateway, load) {
  const skus = [];
  while (skus.length < 10) skus.push(await create(gateway, `hall-${skus.length}`));
  return sellOut(gateway, skus, load);
}

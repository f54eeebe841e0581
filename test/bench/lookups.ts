// What support asks, of a small table and of a large one.
import assert from "node:assert/strict";
import { hash, randomInt } from "node:crypto";
import { createGateway } from "../../dist/index.js";
import { CleanUp } from "../../dist/platform/clean-up.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { pastUser, storeHistory, storePayments } from "./history.js";
import { median, printRows, shown } from "./show.js";

const TURNS = 301;
const PAGE = 100;

const keyOf = (user) => hash("md5", String(user)).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

/** Each gives a query about a user's purchase, and how many reservations it must find. */
const LOOKUPS = {
  user: (user) => [{ userId: user }, 1],
  key: (user) => [{ idempotencyKey: keyOf(user) }, 1],
  payment: (user) => [{ paymentId: `pay-${user}` }, 1],
  item: () => [{ sku: "rare" }, PAGE],
  status: () => [{ status: "held" }, PAGE],
};

export async function compareLookups(servers, build, scale) {
  const sizes = [1000, Math.round(1_000_000 * scale)];
  const cleanUp = new CleanUp();
  try {
    const shops = [];
    for (const size of sizes) {
      const database = { ...(await createScratchDatabase(servers)), build };
      cleanUp.add(database.drop);
      await storeHistory(database, size);
      await storePayments(database);
      const gateway = await createGateway({ mysql: database.urls.mysql, jobs: false });
      cleanUp.add(gateway.close);
      // Few among many, so that a scan could not find them quickly.
      await gateway.items.create({ sku: "rare", stock: PAGE });
      for (let user = 0; user < PAGE; user++) {
        await gateway.reserve({ userId: `rare-${user}`, idempotencyKey: "k", lines: [{ sku: "rare", quantity: 1 }] });
      }
      shops.push({ size, gateway });
    }
    const rows = [];
    for (const [name, lookup] of Object.entries(LOOKUPS)) {
      const times = shops.map(() => []);
      for (let turn = 0; turn < TURNS; turn++) {
        for (const [index, { size, gateway }] of shops.entries()) {
          const [query, expected] = lookup(pastUser(randomInt(size), size));
          const startedAt = performance.now();
          const { reservations } = await gateway.reservations.list({ ...query, limit: PAGE });
          times[index].push(performance.now() - startedAt);
          assert.equal(reservations.length, expected);
        }
      }
      const [small, large] = times.map(median);
      rows.push([name, ...[small, large, large / small].map(shown)]);
    }
    printRows([["Lookup by", ...sizes.map((size) => `${shown(size)} stored, ms`), "Ratio"], ...rows]);
  } finally {
    await cleanUp.run();
  }
}

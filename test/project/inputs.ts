// Compiled by types.system.test.ts against the built package, and never run.
import { int, mysqlTable, text } from "drizzle-orm/mysql-core";
import { createClient } from "../../dist/client/index.js";
import {
  type AdjustResult,
  type CreateItemInput,
  createGateway,
  defineStateMachine,
  type Gateway,
  type GatewayOptions,
  type Given,
  migrate,
  type Reservation,
  type ReservationResult,
  type ReserveInput,
  updateVersioned,
} from "../../dist/index.js";

// Every optional field takes undefined.
const none = undefined;
const servers = { mysql: "", redis: process.env.REDIS_URL };
await migrate(servers);
await migrate({ mysql: { host: process.env.HOST, ssl: { ca: ["a", "b"] as const } } });
export const options: GatewayOptions = { ...servers, jobs: none, maxWaiting: none, logger: none, locks: none };
const gateway = await createGateway({
  ...servers,
  locks: { poolSize: none, modes: none, onRecord: none, schema: none, casing: none },
});
const lock = { name: none, waitMs: none, timeoutMs: none, gate: none, isolation: none, mode: none };
const orders = mysqlTable("orders", { id: int().primaryKey(), status: text(), version: int() });
const transitions = [{ from: ["a", "b"], event: "go", to: "c", guard: none, effect: none }] as const;
await gateway.transition(defineStateMachine({ table: orders, column: "status", transitions }), 1, "go", none, lock);
await gateway.withLock(["a"] as const, (tx) => updateVersioned(tx, orders, { id: 1 }, {}, { column: none }), lock);
await gateway.lockRows(orders, [1] as const, () => {}, { ...lock, deadlockRetries: none });
await gateway.once("key", () => {}, { ...lock, keepMs: none });
await gateway.confirm("id", { paymentId: none }, { tx: none });
await gateway.items.update("hat", { shards: none, opensAt: none });
const adjusted = await gateway.items.adjust("hat", { idempotencyKey: "k", delta: 1, reason: none });
export const reusedFor: string = !adjusted.ok && adjusted.code === "key_reused" ? adjusted.sku : "";
export const kept: AdjustResult = adjusted;
await gateway.reservations.list({ userId: none, status: none, after: none, limit: none });

// Every list may be read-only.
const lines = [{ sku: "hat", quantity: 1 }] as const;
const order: Given<ReserveInput> = { userId: 1, idempotencyKey: "k", lines, holdMs: none, metadata: { lines } };
await gateway.reserve(order);
await gateway.refund("id", { idempotencyKey: "k", lines, all: none });
await gateway.items.create({ sku: "hat", stock: 1, pools: ["venue"] } as const);

// What is required or wrong is still an error.
// @ts-expect-error
await gateway.reserve({ ...order, userId: none });
// @ts-expect-error
await gateway.reserve({ ...order, lines: [none] });
// @ts-expect-error
await gateway.reserve({ ...order, metadata: "text" });
// @ts-expect-error
await gateway.withLock("key", () => {}, { mode: "strict" });

// Programs may build an input up.
export function fill(reserve: ReserveInput, item: CreateItemInput): void {
  reserve.lines.push({ sku: "hat", quantity: 1 });
  reserve.holdMs = 100;
  item.pools?.push("venue");
}

// A call names one of the gateway's writers, and brings that writer's data.
const shop = await createGateway({
  ...servers,
  writers: {
    async saveOrders(tx, changes: { reservation: Reservation; data: { cents: number } }[]) {
      await tx.insert(orders).values(changes.map(({ data }) => ({ id: data.cents })));
    },
    markPaid: async (_tx, changes) => changes[0]?.reservation.id,
  },
});
await shop.reserve(order, { write: "saveOrders", data: { cents: 1 } });
await shop.confirm("id", null, { write: "markPaid" });
// @ts-expect-error
await shop.reserve(order, { write: "saveOrders", data: { cents: "1" } });
// @ts-expect-error
await shop.reserve(order, { write: "saveOrders" });
// @ts-expect-error
await shop.release("id", { write: "other" });
export const plain: Gateway = shop;
await Promise.all(["id"].map(shop.release));
// @ts-expect-error
await shop.items.adjust("hat", { idempotencyKey: "k", delta: 1 }, { tx: none });
// @ts-expect-error
await shop.extend("id", null);

// Each result names only its own refusals, and is still a ReservationResult.
const released = await shop.release("id");
export const code: "busy" | "unknown_reservation" | "invalid_state" | null = released.ok ? null : released.code;
export const results: ReservationResult[] = [released, await shop.reserve(order), await shop.confirm("id")];

// The client has the library's calls and results, without their options.
const client = createClient({ url: "", key: none });
export const remote: ReservationResult[] = [await client.reserve(order), await client.confirm("id")];
export const sellable: number | undefined = (await client.items.get("hat"))?.sellable;
// @ts-expect-error
await client.reserve(order, { tx: none });
// @ts-expect-error
await client.extend("id");
// @ts-expect-error
await client.withLock("key", () => {});
// @ts-expect-error
await client.rehearsals.begin({ stock: 1 });

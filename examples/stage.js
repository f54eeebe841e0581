// What the theatre and the drop share: the seller's gateway, and rivals who buy through a second one.
import { setTimeout as sleep } from "node:timers/promises";
import { createGateway, migrate } from "stockgate";

const servers = { mysql: process.env.MYSQL_URL, redis: process.env.REDIS_URL };
await migrate(servers);
export const [gateway, rivalGateway] = await Promise.all([createGateway(servers), createGateway(servers)]);

export const newKey = () => ({ idempotencyKey: crypto.randomUUID() });
export const fromNow = (ms) => new Date(Date.now() + ms).toISOString();
export const times = (length, make) => Array.from({ length }, (_, at) => make(at));
export const countWins = (results) => results.filter(({ ok }) => ok).length;

export function must(result) {
  if (!result.ok) throw new Error(result.message);
  return result;
}

export async function until(isSo) {
  while (!(await isSo())) await sleep(50);
}

/** Runs `work` while rivals try to buy these lines, each time with a new account and card. Returns how often they won. */
export async function againstRivals(lines, work) {
  let [isOver, wins] = [false, 0];
  async function tryOnce() {
    const userId = crypto.randomUUID();
    const order = { userId, lines, confirm: true, identities: { card: userId }, ...newKey() };
    if ((await rivalGateway.reserve(order)).ok) wins++;
  }
  await tryOnce();
  const rivals = times(4, async () => {
    for (; !isOver; await sleep(2)) await tryOnce();
  });
  await Promise.all([work().finally(() => (isOver = true)), ...rivals]);
  return wins;
}

/** Audits every item and queue, closes both gateways, and returns the problems. */
export async function auditAndClose() {
  const [{ items }, { queues }] = [await gateway.items.list({ limit: 1000 }), await gateway.queues.list()];
  const problems = [];
  for (const { sku } of items) problems.push(...(await gateway.items.audit(sku)).problems);
  for (const { name } of queues) problems.push(...(await gateway.queues.audit(name)).problems);
  await Promise.all([gateway.close(), rivalGateway.close()]);
  return problems;
}

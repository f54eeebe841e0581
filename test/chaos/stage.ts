import { migrate } from "../../src/index.js";
import { SERVER_RUN } from "../../src/platform/mysql/presence.js";
import { openProxy } from "../support/tcp-proxy.js";
import { startBuyers } from "./buyers.js";
import { readLedger } from "./checker/ledger.js";
import { gatewayProcess } from "./gateway-process.js";
import { insist, seeded, times, until } from "./helpers.js";
import { recordCall } from "./record.js";
import { watchCommits } from "./watch-commits.js";

const PLENTY = 100_000_000;

/**
 * A sale in progress: gateway processes, buyers, and the record of both. It ends with the yard.
 * Each gateway reaches each server through a proxy of its own, unless `env` names another way.
 * "wide" has 16 shards and "narrow" one; neither sells out. `scarce` names an item that soon does.
 */
export async function openStage(yard, { mysql, redis, env = {}, seed = 1, gateways = 3, perSecond = 40 }) {
  await migrate({ mysql: mysql.url });
  const history = { calls: [], commits: new Map(), excuses: [] };
  let names = 0;

  const stage = {
    mysql,
    redis,
    history,
    random: seeded(seed),
    /** What the faults have measured, each with its limit. */
    figures: [],
    gateways: [],
    buyers: 0,

    call: (gateway, wish) => recordCall(history.calls, gateway, wish),

    order: (sku, more = {}) => ({
      op: "reserve",
      userId: String(++names),
      key: `order-${names}`,
      lines: [{ sku, quantity: 1 }],
      confirm: true,
      ...more,
    }),

    async createItem(kind, settings, sku = `${kind}-${++names}`) {
      const gateway = stage.gateways.find(({ open }) => open);
      const create = () => gateway.send("POST", "/v1/items", { sku, ...settings });
      await until(`${sku} exists`, async () => [201, 409].includes((await create()).status));
      return sku;
    },

    async restock() {
      stage.scarce = await stage.createItem("scarce", { stock: 24, shards: 4, perUserLimit: 3 });
    },

    idOf: async (sku) => (await stage.mysql.sql("select id from shop.sg_items where live_sku = ?", [sku]))[0].id,
    /** What the gateways' keys begin with, until MySQL restarts. */
    async scope() {
      const [, [{ id, run }]] = await stage.mysql.sql(`use shop; select id, ${SERVER_RUN} as run from sg_installation`);
      return `${id}.${run}`;
    },
    keyOf: async (sku, name) => `sg:{${await stage.scope()}:${await stage.idOf(sku)}}:${name}`,

    /** Starts a span that the checker makes allowance for. Returns the function that ends it. */
    excuse(kind, more = {}) {
      const excuse = { kind, from: Date.now(), to: Infinity, ...more };
      history.excuses.push(excuse);
      return (to = Date.now()) => Object.assign(excuse, { to });
    },

    /** The calls that ended from `from` on. */
    since: (from) => history.calls.slice(history.calls.findLastIndex(({ endedAt }) => endedAt < from) + 1),

    salesOf: (gateway, sku, from) =>
      stage
        .since(from)
        .filter((call) => call.gateway === gateway.name && call.op === "reserve" && call.code === "ok")
        .filter((call) => !call.replayed && call.lines.some((line) => line.sku === sku)),

    /** Waits until each gateway has sold to a buyer who came after now. Returns the longest pause since `from`. */
    async stallSince(from, { among = stage.gateways, sku = "narrow" } = {}) {
      const now = Date.now();
      const sells = (gateway) => stage.salesOf(gateway, sku, now).some((call) => call.startedAt >= now);
      await until(`${among.map(({ name }) => name)} sell ${sku}`, () => among.every(sells));
      const pauses = among.flatMap((gateway) => {
        const moments = [from, ...stage.salesOf(gateway, sku, from).map((call) => call.endedAt)];
        return moments.slice(1).map((moment, index) => moment - moments[index]);
      });
      return pauses.reduce((longest, pause) => Math.max(longest, pause));
    },

    /** One gateway by the seed's choice, and the rest. */
    pickVictim() {
      const victim = stage.random.pick(stage.gateways);
      return { victim, others: stage.gateways.filter((gateway) => gateway !== victim) };
    },

    measure(label, value, limit) {
      insist(Number.isFinite(value), `There was nothing to measure for "${label}".`);
      stage.figures.push({ label, value, ...limit });
    },

    /** Lets the buyers finish and every hold lapse, and returns the final database. */
    async finish() {
      await stage.stopBuyers();
      // The checker takes a refused connection for a gateway that was stopped on purpose.
      for (const { name, open, child } of stage.gateways) insist(!open || child.connected, `${name} has crashed.`);
      const holds = () => stage.mysql.sql("select 1 from shop.sg_reservations where status = 'held' limit 1");
      // A hold that never comes back is for the checker to report.
      await until("no hold is left", async () => (await holds()).length === 0, 100).catch(() => {});
      return readLedger(stage.mysql.sql);
    },
  };

  async function openGateway(index) {
    const proxies = {};
    const urls = {};
    for (const [kind, variable] of Object.entries({ mysql: "MYSQL_URL", redis: "REDIS_URL" })) {
      if (env[variable]) continue;
      proxies[kind] = await openProxy(stage[kind].url, { record: false });
      yard.onClose(proxies[kind].close);
      urls[variable] = proxies[kind].url;
    }
    const gateway = Object.assign(gatewayProcess(`gateway ${index + 1}`, { ...urls, ...env }), { proxies });
    yard.onClose(() => gateway.end("SIGKILL"));
    await gateway.start();
    return gateway;
  }

  stage.gateways = await Promise.all(times(gateways, openGateway));
  yard.onClose(watchCommits(history.commits, () => stage.mysql.url));
  await stage.createItem("wide", { stock: PLENTY, shards: 16 }, "wide");
  await stage.createItem("narrow", { stock: PLENTY, shards: 1 }, "narrow");
  await stage.restock();
  stage.startBuyers = (share = 1) => {
    stage.stopBuyers = startBuyers(stage, { seed, perSecond: perSecond * share });
  };
  stage.startBuyers();
  yard.onClose(() => void stage.stopBuyers());
  await stage.stallSince(Date.now());
  return stage;
}

import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { HEALTH_LIMITS } from "../../../src/platform/metrics/health.js";
import { readPage } from "../../support/docs.js";
import { ROOT, scratchFolder, start, startServe } from "../../support/processes.js";
import { findProgram } from "../../support/programs.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();
const RULES = readPage("ops/alerts.yml");
const ALERTS = Array.from(RULES.matchAll(/- alert: (\w+)/g), ([, name]) => name);
const DASHBOARD = JSON.parse(readFileSync(join(ROOT, "ops/grafana-dashboard.json"), "utf8"));
const KEY = "k".repeat(32);
const headers = { authorization: `Bearer ${KEY}` };
const namesIn = (text) => new Set(text.match(/stockgate_\w+/g));

async function promtool(args, input = "") {
  const { child, ended } = start(findProgram("promtool"), args, {}, { cwd: ROOT });
  child.stdin.end(input);
  const { code, stdout, stderr } = await ended;
  expect(code, stdout + stderr).toBe(0);
}

async function startPrometheus(targets) {
  const [folder, port] = [await scratchFolder(), await getPort({ host: "127.0.0.1" })];
  const config = {
    global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
    rule_files: [join(ROOT, "ops/alerts.yml")],
    scrape_configs: [{ job_name: "stockgate", authorization: { credentials: KEY }, static_configs: [{ targets }] }],
  };
  writeFileSync(join(folder, "prometheus.yml"), JSON.stringify(config));
  // Debian's build would keep its series in /var/lib, where the next run would find them.
  start(
    findProgram("prometheus"),
    [`--web.listen-address=127.0.0.1:${port}`, "--config.file=prometheus.yml", "--storage.tsdb.path=data"],
    {},
    { cwd: folder },
  );
  return async (path, query = {}) => {
    const reply = await (await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(query)}`)).json();
    if (reply.status !== "success") throw new Error(`${reply.error} in ${JSON.stringify(query)}`);
    return reply.data;
  };
}

test("promtool passes the rules and their tests, which cover every alert", async () => {
  await promtool(["check", "rules", "ops/alerts.yml"]);
  await promtool(["test", "rules", "ops/alerts.test.yml"]);
  for (const alert of ALERTS) {
    expect(readPage("ops/alerts.test.yml")).toContain(`- alertname: ${alert}\n`);
    expect(readPage("docs/monitoring.md")).toContain(`\`${alert}\``);
  }
});

test("the rules and the dashboard draw the health lines where the gateway does", () => {
  const limits = Object.values({ ...HEALTH_LIMITS, meanHoldMs: HEALTH_LIMITS.meanHoldMs / 1000 });
  expect(Array.from(RULES.matchAll(/>= (0\.\d+)/g), ([, limit]) => Number(limit))).toEqual(limits);
  const drawn = DASHBOARD.panels.flatMap(({ fieldConfig }) => fieldConfig.defaults.thresholds?.steps[1].value ?? []);
  expect(drawn.slice(0, 4)).toEqual(limits);
});

test("a real Prometheus scrapes the service and a library's gateway, and answers every query of the dashboard", async () => {
  const service = await startServe(world.urls, { STOCKGATE_ADMIN_KEY: KEY });
  const gateway = await world.open();
  gateway.events.consume("mailer", () => {});
  const own = createServer(async (_request, response) => response.end(await gateway.metrics()));
  await new Promise((resolve) => own.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => own.close());
  const api = await startPrometheus([new URL(service.address).host, `127.0.0.1:${own.address().port}`]);
  const valuesOf = async (query) => (await api("query", { query })).result.map(({ value }) => Number(value[1]));

  const category = 'a "quoted" \\ catégorie';
  const sku = await world.item(1_000_000, { category });
  let sold = 0;
  async function trade() {
    const replies = await together(5, (user) => service.reserve(order(sku, user, { holdMs: 100 }), headers));
    sold += replies.filter(({ ok }) => ok).length;
    await gateway.withLock("key", () => new Promise((resolve) => setTimeout(resolve, 60)), {
      name: "slow",
      mode: "probe",
    });
  }
  const queries = DASHBOARD.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  async function unanswered() {
    await trade();
    const filled = queries.map((query) => query.replaceAll("$job", "stockgate").replaceAll("$__rate_interval", "1m"));
    const answers = await Promise.all(filled.map(valuesOf));
    return queries.filter((_, index) => !answers[index].some(Number.isFinite));
  }
  await expect.poll(unanswered, { timeout: 30_000, interval: 200 }).toEqual([]);
  const sales = `stockgate_calls_total{name=${JSON.stringify(category)}, call="reserve", code="ok"}`;
  await expect.poll(() => valuesOf(sales), { interval: 100 }).toEqual([sold]);
  expect(await api("label/job/values", { "match[]": /\((\w+),/.exec(DASHBOARD.templating.list[1].query)[1] })).toEqual([
    "stockgate",
  ]);

  // The rules read the real series too: the slow lock starts its alert.
  const pending = async () =>
    trade().then(async () => (await api("alerts")).alerts.map(({ labels }) => `${labels.alertname} ${labels.name}`));
  await expect.poll(pending, { interval: 100 }).toContain("StockgateLongHolds slow");
  const rules = (await api("rules")).groups.flatMap((group) => group.rules);
  expect(rules.map(({ name, health }) => `${name} ${health}`).sort()).toEqual(
    ALERTS.map((name) => `${name} ok`).sort(),
  );

  const scraped = (await api("label/__name__/values")).filter((name) => name.startsWith("stockgate_"));
  expect(scraped).toEqual(expect.arrayContaining([...namesIn(RULES)]));
  const familyOf = (name) => name.replace(/_(bucket|sum|count)$/, "");
  const families = new Set(scraped.map(familyOf));
  expect(new Set([...namesIn(queries.join())].map(familyOf))).toEqual(families);
  expect(namesIn(readPage("docs/monitoring.md"))).toEqual(families);
  await promtool(["check", "metrics"], await (await fetch(`${service.address}/metrics`, { headers })).text());
});

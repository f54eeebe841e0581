import type { Queue } from "../../features/queues/types.js";
import type { AuditItems, AuditResult } from "../../features/support/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import type { MigrationProgress } from "../../platform/mysql/migrator.js";
import { mysqlUrl } from "../settings.js";
import type { JsonOption } from "../show.js";
import { printable, printJson } from "../terminal.js";
import { everyPage, withGateway } from "../with-gateway.js";
import { count } from "../words.js";
import { everyItem } from "./items.js";

type Outcome = { ok: boolean };
type Names = Iterable<string> | AsyncIterable<string>;
type Findings = { items?: Outcome[]; queues?: Outcome[] };

export async function runMigrate({ json }: JsonOption): Promise<void> {
  const { migrate } = await import("../../gateway/migrate.js");
  const { applied } = await migrate({ mysql: mysqlUrl() }, showMigrationProgress());
  if (json) console.log(JSON.stringify({ applied }));
  else console.log(applied === 0 ? "The database is up to date." : `Applied ${count(applied, "migration")}.`);
}

/** At most a line a second, so a quick migration says nothing. */
function showMigrationProgress(): (progress: MigrationProgress) => void {
  let shownAt = performance.now();
  return ({ step, steps, rows }) => {
    if (performance.now() - shownAt < 1000) return;
    shownAt = performance.now();
    console.error(`Migrating: step ${step} of ${steps}${rows > 0 ? `, ${count(rows, "row")} converted` : ""}.`);
  };
}

/** The named items and the queues over them, or everything. */
export function runAudit(skus: string[], options: JsonOption): Promise<void> {
  const isWanted = (queue: Queue): boolean => skus.length === 0 || queue.skus.some((sku) => skus.includes(sku));
  return withGateway(async (gateway, _importer, auditItems) => {
    const ahead = new Map<string, AuditResult>();
    const wanted = skus.length > 0 ? skus : auditAhead(gateway, auditItems, ahead);
    const audit = async (sku: string): Promise<AuditResult> => ahead.get(sku) ?? gateway.items.audit(sku);
    const items = await workThrough("sku", wanted, audit, describeAudit, options);
    const names = queueNames(gateway, isWanted);
    const queues = await workThrough("queue", names, gateway.queues.audit, describeAudit, options);
    conclude("Audited", { items, queues }, options);
  });
}

export function runQueueAudit(given: string[], options: JsonOption): Promise<void> {
  return withGateway(async (gateway) => {
    const names = given.length > 0 ? given : queueNames(gateway, () => true);
    const queues = await workThrough("queue", names, gateway.queues.audit, describeAudit, options);
    conclude("Audited", { queues }, options);
  });
}

export function runRebalance(skus: string[], options: JsonOption): Promise<void> {
  const describe = (result: Awaited<ReturnType<Gateway["items"]["rebalance"]>>): string[] => {
    if (!result.ok) return [result.message];
    return [result.moved === 0 ? "no shard is running low" : `moved ${count(result.moved, "unit")}`];
  };
  return withGateway(async (gateway) => {
    const items = await workThrough("sku", skusOrAll(gateway, skus), gateway.items.rebalance, describe, options);
    conclude("Looked at", { items }, options);
  });
}

function describeAudit({ ok, problems }: Outcome & { problems: { message: string }[] }): string[] {
  return ok ? ["ok"] : problems.map((problem) => problem.message);
}

/** Prints each result as it comes, and returns them all with their names under `key`. */
async function workThrough<Result extends Outcome>(
  key: "sku" | "queue",
  names: Names,
  run: (name: string) => Promise<Result>,
  describe: (result: Result) => string[],
  { json }: JsonOption,
): Promise<Result[]> {
  const results: Result[] = [];
  for await (const name of names) {
    const result = await run(name);
    results.push({ [key]: name, ...result });
    const label = key === "queue" ? `queue ${name}` : name;
    if (!json) for (const line of describe(result)) console.log(printable(`${label}: ${line}`));
  }
  return results;
}

/** Exits 1 unless every result is `ok`. */
function conclude(verb: string, findings: Findings, { json }: JsonOption): void {
  const { items, queues = [] } = findings;
  const failed = [...(items ?? []), ...queues].filter(({ ok }) => !ok).length;
  const counts = items ? [count(items.length, "item")] : [];
  if (!items || queues.length > 0) counts.push(count(queues.length, "queue"));
  if (json) printJson({ ok: failed === 0, ...findings });
  else console.log(`${verb} ${counts.join(" and ")}; ${failed || "none"} with problems.`);
  if (failed > 0) process.exitCode = 1;
}

async function* skusOrAll(gateway: Gateway, skus: readonly string[]): AsyncGenerator<string> {
  if (skus.length > 0) yield* skus;
  else for await (const items of everyItem(gateway)) yield* items.map((item) => item.sku);
}

/** Every sku, with its page's results put in `ahead`. Items with named units take much memory, so they are left out. */
async function* auditAhead(
  gateway: Gateway,
  auditItems: AuditItems,
  ahead: Map<string, AuditResult>,
): AsyncGenerator<string> {
  for await (const items of everyItem(gateway)) {
    const plain = items.filter(({ hasUnits }) => !hasUnits).map(({ sku }) => sku);
    ahead.clear();
    for (const [at, result] of (await auditItems(plain)).entries()) ahead.set(plain[at] as string, result);
    yield* items.map(({ sku }) => sku);
  }
}

async function* queueNames(gateway: Gateway, isWanted: (queue: Queue) => boolean): AsyncGenerator<string> {
  for await (const { queues } of everyPage(gateway.queues.list)) yield* queues.filter(isWanted).map(({ name }) => name);
}

import type { Gateway } from "../gateway/gateway.js";
import { everyItem } from "./item-commands.js";
import { mysqlUrl } from "./settings.js";
import type { JsonOption } from "./show.js";
import { printable } from "./terminal.js";
import { withGateway } from "./with-gateway.js";
import { count } from "./words.js";

export async function runMigrate({ json }: JsonOption): Promise<void> {
  const { migrate } = await import("../gateway/migrate.js");
  const { applied } = await migrate({ mysql: mysqlUrl() });
  if (json) console.log(JSON.stringify({ applied }));
  else console.log(applied === 0 ? "The database is up to date." : `Applied ${count(applied, "migration")}.`);
}

export function runAudit(skus: string[], options: JsonOption): Promise<void> {
  return reportOnItems(skus, options, {
    verb: "Audited",
    run: (gateway, sku) => gateway.items.audit(sku),
    describe: ({ ok, problems }) => (ok ? ["ok"] : problems.map((problem) => problem.message)),
  });
}

export function runRebalance(skus: string[], options: JsonOption): Promise<void> {
  return reportOnItems(skus, options, {
    verb: "Looked at",
    run: (gateway, sku) => gateway.items.rebalance(sku),
    describe: (result) => {
      if (!result.ok) return [result.message];
      return [result.moved === 0 ? "no shard is running low" : `moved ${count(result.moved, "unit")}`];
    },
  });
}

type ItemReport<Result> = {
  verb: string;
  run(gateway: Gateway, sku: string): Promise<Result>;
  describe(result: Result): string[];
};

/** Works through the named items, or all of them. Exits 1 unless every result is `ok`. */
async function reportOnItems<Result extends { ok: boolean }>(
  skus: readonly string[],
  { json }: JsonOption,
  report: ItemReport<Result>,
): Promise<void> {
  const items: (Result & { sku: string })[] = [];
  await withGateway(async (gateway) => {
    for await (const sku of skus.length > 0 ? skus : everySku(gateway)) {
      const result = await report.run(gateway, sku);
      items.push({ sku, ...result });
      if (!json) for (const line of report.describe(result)) console.log(printable(`${sku}: ${line}`));
    }
  });
  const failed = items.filter((item) => !item.ok).length;
  if (json) console.log(JSON.stringify({ ok: failed === 0, items }));
  else console.log(`${report.verb} ${count(items.length, "item")}; ${failed || "none"} with problems.`);
  if (failed > 0) process.exitCode = 1;
}

async function* everySku(gateway: Gateway): AsyncGenerator<string> {
  for await (const items of everyItem(gateway)) yield* items.map((item) => item.sku);
}

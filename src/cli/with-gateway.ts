import type { Importer } from "../features/items/import/importer.js";
import type { AuditItems } from "../features/support/types.js";
import type { Gateway } from "../gateway/gateway.js";
import { mysqlUrl } from "./settings.js";

/** For commands that end by themselves. They need no Redis: the next buyer repairs a counter that they outdate. */
export async function withGateway(
  work: (gateway: Gateway, importer: Importer, auditItems: AuditItems) => Promise<void>,
): Promise<void> {
  const { startGateway } = await import("../gateway/create-gateway.js");
  const { gateway, importer, auditItems } = await startGateway({ mysql: mysqlUrl(), jobs: false });
  try {
    await work(gateway, importer, auditItems);
  } finally {
    await gateway.close();
  }
}

type Page = { next: string | null };

export async function* everyPage<P extends Page>(
  list: (query: { after: string | null; limit: number }) => Promise<P>,
): AsyncGenerator<P> {
  let after: string | null = null;
  do {
    const page: P = await list({ after, limit: 1000 });
    yield page;
    after = page.next;
  } while (after !== null);
}

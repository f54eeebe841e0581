import { DEFAULT_PAGE_SIZE } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Query } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { deleteConsumer, findRowNames } from "./consumer-queries.js";
import type { ConsumerId, ResendInput, SetAsidePage } from "./consumers.js";
import type { EventPaging } from "./inputs.js";
import { deleteSetAside, findPositions, findSetAside, markResending } from "./set-aside-queries.js";

const TRANSACTION = { timeoutMs: 30_000 };
const WRITES_AT_ONCE = 500;

async function writeEach(session: Session, writes: readonly Query<void>[]): Promise<void> {
  for (let done = 0; done < writes.length; done += WRITES_AT_ONCE) {
    await session.all(writes.slice(done, done + WRITES_AT_ONCE));
  }
}

export function removeConsumer(pool: ConnectionPool, id: ConsumerId): Promise<{ removed: boolean }> {
  return transact(pool, TRANSACTION, async (session) => {
    let removed = false;
    for (const name of await session.one(findRowNames(id))) {
      if ((await session.one(deleteConsumer({ ...id, name }))) > 0) removed = true;
      const positions = id.kind === "webhook" ? await session.one(findPositions(name, null)) : [];
      await writeEach(
        session,
        positions.map((position) => deleteSetAside(name, position)),
      );
    }
    return { removed };
  });
}

export async function pageOfSetAside(pool: ConnectionPool, name: string, query: EventPaging): Promise<SetAsidePage> {
  const limit = query.limit ?? DEFAULT_PAGE_SIZE;
  const targets = await pool.one(findRowNames({ kind: "webhook", name }));
  const found = await pool.one(findSetAside(targets, Number(query.after ?? 0), limit + 1));
  const setAside = found.slice(0, limit);
  return { setAside, next: found.length > limit ? (setAside.at(-1)?.event.id ?? null) : null };
}

/** Only marks the events. The process that runs the webhook sends them, as it alone knows the URL and the secret. */
export function resend(pool: ConnectionPool, name: string, { ids }: ResendInput): Promise<{ resending: number }> {
  return transact(pool, TRANSACTION, async (session) => {
    const marked = new Set<number>();
    for (const target of await session.one(findRowNames({ kind: "webhook", name }))) {
      const positions = await session.one(findPositions(target, ids ?? null));
      await writeEach(
        session,
        positions.map((position) => markResending(target, position)),
      );
      for (const position of positions) marked.add(position);
    }
    return { resending: marked.size };
  });
}

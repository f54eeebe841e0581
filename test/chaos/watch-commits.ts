import { createConnection } from "mysql2/promise";
import { sleep } from "./helpers.js";

const LOOK_EVERY_MS = 20;
/** By then a transaction that has taken an id has ended. */
const FORGET_GAP_AFTER_MS = 20_000;

/**
 * Notes, for each transaction's event row, the last time at which it was absent and the first at which it was seen.
 * The database does not say when a transaction committed, and it did so between the two.
 */
export function watchCommits(commits, urlOfPrimary) {
  const gaps = new Map();
  let [highest, absentAt, watching] = [0, 0, true];

  async function look(connection) {
    const askedAt = Date.now();
    const statement = "select id from sg_event_batches where id > ? or id in (?) order by id";
    const [rows] = await connection.query({ sql: statement, timeout: 2000 }, [highest, [0, ...gaps.keys()]]);
    for (const { id } of rows) {
      commits.set(id, { absentAt, seenAt: Date.now() });
      gaps.delete(id);
      for (let skipped = highest + 1; skipped < id; skipped++) gaps.set(skipped, askedAt);
      highest = Math.max(highest, id);
    }
    for (const [id, since] of gaps) if (askedAt - since > FORGET_GAP_AFTER_MS) gaps.delete(id);
    absentAt = askedAt;
  }

  async function watch() {
    while (watching) {
      const url = urlOfPrimary();
      const connection = await createConnection(`${url}?allowPublicKeyRetrieval=true`).catch(() => null);
      connection?.on("error", () => {});
      try {
        while (connection && watching && url === urlOfPrimary())
          await look(connection).then(() => sleep(LOOK_EVERY_MS));
      } catch {
        // The server was killed, and the next connection finds it or its successor.
      }
      connection?.destroy();
      await sleep(LOOK_EVERY_MS);
    }
  }

  const ended = watch();
  return () => {
    watching = false;
    return ended;
  };
}

import type { Pool } from "../mysql/pool.js";
import { readClock } from "../mysql/query.js";

const READY_TIMEOUT_MS = 2000;

/** Asks on a pool of its own, since a shared one looks the same when MySQL is busy as when it is frozen. */
export function checkReadiness(pool: Pool): () => Promise<boolean> {
  let underWay: Promise<boolean> | undefined;
  const ask = async (): Promise<boolean> => {
    const [reply] = await Promise.allSettled([pool.read((session) => session.one(readClock), READY_TIMEOUT_MS)]);
    underWay = undefined;
    return reply.status === "fulfilled";
  };
  return () => {
    underWay ??= ask();
    return underWay;
  };
}

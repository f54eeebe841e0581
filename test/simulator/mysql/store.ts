import { sleep } from "../../../src/engine/ports.js";
import { CommitUnknown, isFailure, StoreFailure } from "../../../src/ledger/failure.js";
import { WriterFailure } from "../../../src/ledger/writers.js";
import { Session } from "./session.js";
import { copy } from "./tables.js";
import { Transaction } from "./transaction.js";

const READ_TIMEOUT_MS = 5000;
const WRITER_LIMIT_MS = 500;
const SEAL_KEY = Buffer.alloc(32, "simulated");

async function readAlone(process, step, details, statement, isLastTry = false) {
  const session = new Session(process, READ_TIMEOUT_MS, null);
  try {
    return await session.ask(step, details, statement);
  } catch (error) {
    if (isLastTry || !isFailure(error, "connection")) throw error;
    return readAlone(process, step, details, statement, true);
  } finally {
    session.end();
  }
}

/** The `Presence` port of one process. A machine that vanishes leaves its connection open, and its locks with it. */
export function presenceOf(process) {
  const { present } = process.world.mysql;
  return {
    async show(address) {
      await readAlone(process, "mysql.read", { show: address }, () => present.add(address).size);
      process.onDeath.add((socketsClosed) => socketsClosed && present.delete(address));
    },
    isHere: (address) => readAlone(process, "mysql.read", { isHere: address }, () => present.has(address)),
  };
}

/** The `Store` port of one process. It follows `src/gateway/mysql-store.ts` and `src/platform/mysql/transaction.ts`. */
export function storeOf(process, writerNames = []) {
  const { mysql, scheduler, storm, latency } = process.world;
  return {
    writerNames,

    read: (skus, reads) =>
      readAlone(process, "mysql.read", { skus, reads }, async () => {
        const items = mysql.findItems(skus);
        // They are separate statements, so others can commit between them.
        if (skus.length > 0 && reads.length > 0) await scheduler.sleep(latency());
        return {
          items,
          found: reads.map((read) => mysql.find(read)),
          now: mysql.now,
        };
      }),

    readSealKey: () => readAlone(process, "mysql.read", "the key", () => SEAL_KEY),

    findOverdueHolds: (page) => readAlone(process, "mysql.overdue", page, () => mysql.findOverdueHolds(page)),

    async transact({ timeoutMs, expectsToWait, dirty }, work) {
      if (expectsToWait && storm.mayStrike({ step: "pool", process })) {
        await sleep(process.clock, timeoutMs);
        throw new StoreFailure("overload", "No MySQL connection came free.");
      }
      const tx = new Transaction(mysql, dirty);
      const session = new Session(process, timeoutMs, tx);
      try {
        return await commitOrRollBack(session, () => work(statementsOf(session)));
      } finally {
        session.end();
      }
    },
  };
}

function statementsOf(session) {
  const { tx } = session;
  return {
    read: (shards, reads, locking) =>
      session.ask("mysql.lock", { shards, reads, locking }, () => tx.read(shards, reads, locking)),

    async write(given, waitMs, writerWork = []) {
      const writes = given.map((write) => ({ ...write, rows: copy(write.rows) }));
      const id = await session
        .ask("mysql.write", { writes, waitMs }, () => tx.write(writes, waitMs))
        .catch((error) => {
          // Only a KILL cuts a write short, so the whole transaction goes.
          if (waitMs !== null && isFailure(error, "lock_wait")) session.abandon(error);
          throw error;
        });
      if (writerWork.length > 0) await runWriter(session, writerWork);
      return id;
    },
  };
}

/** The shop's writer stores each reservation's id, and then does as its data says. */
async function runWriter(session, work) {
  const { tx, process, world } = session;
  const ids = work.map(({ subject }) => subject.id);
  await session.ask("mysql.write", { orders: ids, writes: [], waitMs: null }, () => tx.orders.push(...ids));
  const moods = work.map(({ json }) => JSON.parse(json));
  if (moods.includes("hangs")) {
    world.history.excuseHolds(WRITER_LIMIT_MS);
    await sleep(process.clock, WRITER_LIMIT_MS);
  }
  if (moods.some((mood) => mood !== "works")) throw new WriterFailure(null, moods.includes("hangs"));
}

async function commitOrRollBack(session, work) {
  const { tx } = session;
  const giveUp = () => session.abandon(new StoreFailure("connection", "The transaction did not end cleanly."));
  let result: unknown;
  try {
    result = await work();
    if (session.failure) throw new StoreFailure("deadline", "The transaction ran out of time before its COMMIT.");
  } catch (error) {
    await session.ask("mysql.rollback", undefined, () => tx.rollBack()).catch(giveUp);
    throw error;
  }
  try {
    await session.ask("mysql.commit", undefined, () => tx.commit());
  } catch (cause) {
    giveUp();
    throw new CommitUnknown("COMMIT got no reply.", { cause });
  }
  return result;
}

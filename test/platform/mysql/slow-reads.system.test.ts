import { expect, onTestFinished, test } from "vitest";
import { auditItem } from "../../../src/features/support/audit.js";
import { ConnectionPool } from "../../../src/platform/mysql/connection-pool.js";
import { select } from "../../../src/platform/mysql/query.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();

function openPool() {
  const pool = new ConnectionPool(toDriverOptions(world.urls.mysql), 1);
  onTestFinished(() => pool.close());
  return pool;
}

const taking = (seconds) => select(`select 1 from sg_installation where sleep(${seconds}) = 0`, () => "done");
const stillRunning = () =>
  world.sql("select info from performance_schema.processlist where db = database() and state = 'User sleep'");

test("an audit goes on past its time limit while each of its reads keeps to it", async () => {
  const sku = await world.item(5);
  const pool = openPool();
  const slowed = (session) => {
    const one = session.one.bind(session);
    session.one = (query) => one(taking(/sg_notes|sg_keys/.test(query.sql) ? 2 : 0)).then(() => one(query));
    return session;
  };
  const slow = { use: (timeoutMs, work) => pool.use(timeoutMs, (session) => work(slowed(session))) };
  expect(await auditItem(slow, sku, 5500)).toEqual({ ok: true, problems: [] });
});

test("an audit that runs out of time says so, and its query ends", async () => {
  const sku = await world.item(5);
  await world.hold(sku, "ann");
  await world.sql("rename table sg_notes to notes");
  await world.sql("create view sg_notes as select * from notes where sleep(200) = 0");
  const pool = openPool();
  const hurried = { use: (_timeoutMs, work) => pool.use(5500, work) };
  await expect(auditItem(hurried, sku)).rejects.toMatchObject({
    code: "timeout",
    message: expect.stringContaining("a read needed more than its 5 s and was stopped"),
  });
  expect(await stillRunning()).toEqual([]);
  expect(pool.server.losses).toBe(0);
});

test("the reads of long work share its time, and one of them may take longer than a usual read", async () => {
  const [together, alone] = await Promise.allSettled([
    openPool().read((session) => session.all([taking(4), taking(4)]), 6000),
    openPool().read((session) => session.one(taking(5)), 30_000),
  ]);
  expect([together.reason?.code, alone.value]).toEqual(["timeout", ["done"]]);
  expect(await stillRunning()).toEqual([]);
});

test("a usual read is stopped too, also on a connection that long work has used", async () => {
  const [fresh, used] = [openPool(), openPool()];
  await used.read((session) => session.one(taking(0)), 120_000);
  const errors = await Promise.all([fresh, used].map((pool) => pool.one(taking(200)).catch((error) => error)));
  for (const error of errors) expect(error).toMatchObject({ code: "busy", message: expect.stringContaining("5 s") });
  expect(await stillRunning()).toEqual([]);
});

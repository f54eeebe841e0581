import { expect, test } from "vitest";
import { envOf, runCli } from "../support/processes.js";
import { useWorld } from "../support/world.js";

const world = useWorld();
const run = (line) => runCli(line.split(" "), envOf(world.urls));
const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout);

test("a queue is created, changed, joined, shown and left", async () => {
  const sku = await world.item(0);
  const created = await json(`queues create 007 --sku ${sku} --grants hold --strict --grant-ms 5000 --max-active 3`);
  expect(created.queue).toMatchObject({ name: "007", skus: [sku], strict: true, grantMs: 5000, maxActive: 3 });
  const [updated, joined] = await Promise.all([
    json("queues update 007 --no-strict --clear grant-ms"),
    json(`queues join 007 042 --line ${sku}=2`),
  ]);
  expect(updated.queue).toMatchObject({ strict: false, grantMs: 3_600_000, maxActive: 3 });
  expect(joined.entry).toMatchObject({ userId: "042", position: 1 });
  const [entry, one, list] = await Promise.all(
    ["entry 007 042", "get 007", "list"].map((rest) => run(`queues ${rest}`)),
  );
  expect(entry.stdout).toContain(`/wait/${joined.entry.token}`);
  expect(one.stdout).toMatch(/^waiting +1$/m);
  expect(list.stdout).toMatch(/007 +│ hold .*sold_out/);
  expect((await run("queues leave 007 042")).stdout).toMatch(/^state +left$/m);
});

test("a refusal exits 1, and wrong usage 2", async () => {
  const lines = ["entry none 1", "entry 007 stranger", "audit none", "update 007", "join 007 1", "create x --sku y"];
  expect(await Promise.all(lines.map((line) => run(`queues ${line}`)))).toMatchObject([
    { code: 1, stderr: expect.stringContaining("unknown_queue") },
    { code: 1, stderr: expect.stringContaining("unknown_entry") },
    { code: 1, stdout: expect.stringContaining("No queue") },
    { code: 2, stderr: expect.stringContaining("Name a setting") },
    { code: 2, stderr: expect.stringContaining("lines") },
    { code: 2, stderr: expect.stringContaining("--grants") },
  ]);
});

test("audit covers the queues over the items that it checks", async () => {
  const [sku, other] = [await world.item(0), await world.item(1)];
  await world.gateway.queues.create({ name: "broken", skus: [sku], grants: "turn" });
  await world.gateway.queues.join("broken", { userId: 1 });
  await world.sql("delete from sg_entries where queue = 'broken'");
  const [all, named, unrelated, queues] = await Promise.all([
    run("audit"),
    json(`audit ${sku}`),
    run(`audit ${other}`),
    json("queues audit"),
  ]);
  expect(all).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/queue broken: The queue counts.*queues; 1 with/s),
  });
  expect(named).toMatchObject({ ok: false, items: [{ sku, ok: true }], queues: [{ queue: "broken", ok: false }] });
  expect(unrelated).toMatchObject({ code: 0, stdout: expect.stringContaining("Audited 1 item; none") });
  expect(queues.queues.at(-1)).toMatchObject({ queue: "broken", ok: false });
});

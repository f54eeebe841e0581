import { expect, test } from "vitest";
import { envOf, ROOT, runCli, start, startCli, startServe } from "../../support/processes.js";
import { newSecret, startReceiver } from "../../support/receiver.js";
import { times, together, useWorld } from "../../support/world.js";

const world = useWorld();
const statusOf = async (name) => (await world.gateway.consumers.list()).find((each) => each.name === name);

/** It hangs in its third batch, with that batch's rows written. */
const CONSUMER = `import { sql } from "drizzle-orm";
  import { createGateway } from "stockgate";
  const gateway = await createGateway({ mysql: process.env.MYSQL_URL, jobs: false });
  let batches = 0;
  gateway.events.consume("copier", async (tx, events) => {
    for (const { id } of events) await tx.execute(sql\`insert into copies (id) values (\${id})\`);
    if (++batches < 3) return;
    console.log("hanging");
    await new Promise(() => {});
  }, { batchSize: 10, timeoutMs: 60000 });`;

test("competing processes that are killed or frozen in mid-batch write each event exactly once", async () => {
  await world.sql("create table copies (n int auto_increment primary key, id int)");
  const sku = await world.item(100);
  await together(69, (user) => world.hold(sku, user));
  const run = () =>
    start(process.execPath, ["--input-type=module", "--eval", CONSUMER], envOf(world.urls), { cwd: ROOT });
  const alive = new Set(times(3, run));
  for (const signal of ["SIGKILL", "SIGSTOP", "SIGKILL"]) {
    const hanging = () => [...alive].find(({ output }) => output.stdout.includes("hanging"));
    await expect.poll(hanging).toBeDefined();
    const victim = hanging();
    victim.child.kill(signal);
    alive.delete(victim);
  }
  expect(await statusOf("copier")).toMatchObject({ cursor: "60" });
  run();
  await expect.poll(() => statusOf("copier")).toMatchObject({ behind: 0 });
  const copies = await world.sql("select id from copies order by n");
  expect(copies.map(({ id }) => id)).toEqual(times(70, (index) => index + 1));
});

test("the service sends what a killed worker had not, and the commands and routes manage it", async () => {
  const receiver = await startReceiver(() => {});
  const webhook = {
    STOCKGATE_WEBHOOK_URL: receiver.url,
    STOCKGATE_WEBHOOK_SECRET: `${newSecret()}, ${receiver.secret}`,
  };
  const worker = startCli(["worker"], { ...envOf(world.urls), ...webhook });
  await worker.waitFor(/Running the jobs/);
  await world.item(1);
  await expect.poll(() => receiver.requests).toHaveLength(1);
  const writing = `select 1 from performance_schema.data_locks where object_schema = database() and object_name = 'sg_consumers'`;
  await expect.poll(() => world.sql(writing)).toEqual([]);
  worker.child.kill("SIGKILL");
  receiver.answer = () => 200;
  const keys = { STOCKGATE_API_KEY: "shop".repeat(4), STOCKGATE_ADMIN_KEY: "admin".repeat(4) };
  const service = await startServe(world.urls, { ...webhook, ...keys });
  await expect.poll(() => statusOf("default")).toMatchObject({ behind: 0 });
  const [first, second] = receiver.requests;
  expect(second.headers["webhook-id"]).toBe(first.headers["webhook-id"]);

  const event = { ...first.event, sku: "\u001b[2J" };
  await world.sql("insert into sg_set_aside_events values ('default', ?, ?, utc_timestamp(), 'Refused.', 0)", [
    event.id,
    JSON.stringify(event),
  ]);
  const cli = (...args) => runCli(args, envOf(world.urls));
  const ask = (method, path, key = "admin") =>
    service.request(method, path, undefined, { authorization: `Bearer ${key.repeat(4)}` });
  expect((await cli("webhooks", "list")).stdout).toMatch(/\\u001b\[2J.*Refused/);
  expect((await cli("doctor")).stdout).toContain("Set aside: 1");
  expect((await ask("GET", "/v1/webhooks/default/set-aside")).body).toMatchObject({
    setAside: [{ event }],
    next: null,
  });
  expect((await ask("GET", "/v1/consumers", "shop")).status).toBe(403);
  expect((await ask("GET", "/v1/consumers")).body.consumers.at(-1)).toMatchObject({ name: "default", setAside: 1 });
  expect(await cli("webhooks", "resend", "default")).toMatchObject({ code: 0 });
  await expect.poll(() => statusOf("default")).toMatchObject({ setAside: 0 });
  expect(receiver.accepted).toHaveLength(2);
  expect((await ask("POST", "/v1/webhooks/default/resend")).body).toEqual({ resending: 0 });
  expect((await ask("DELETE", "/v1/webhooks/default")).body).toEqual({ removed: true });
  expect(await cli("webhooks", "remove", "default")).toMatchObject({ code: 1 });

  const refused = await runCli(["worker"], { ...envOf(world.urls), ...webhook, STOCKGATE_WEBHOOK_SECRET: "hunter2" });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("STOCKGATE_WEBHOOK_SECRET must be") });
});

import { expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { readPage } from "../support/docs.js";
import { start } from "../support/processes.js";
import { findProgram } from "../support/programs.js";
import { emptyDatabase, order, silentLogger, together, useWorld } from "../support/world.js";

const world = useWorld();

async function runOn({ name, urls }, program, flags, input = "") {
  const { hostname, port, username, password } = new URL(urls.mysql);
  const login = [`--host=${hostname}`, `--port=${port || 3306}`, `--user=${decodeURIComponent(username)}`];
  const env = { MYSQL_PWD: decodeURIComponent(password) };
  const { child, ended } = start(
    findProgram(program),
    ["--no-defaults", "--protocol=tcp", ...login, ...flags, name],
    env,
  );
  child.stdin.end(input);
  const { code, stdout, stderr } = await ended;
  expect(code, stderr).toBe(0);
  return stdout;
}

test("a dump that is made in mid-sale, as the manual says, is restored, audits clean and sells", async () => {
  const venue = await world.item(100_000);
  const [show, seats] = [
    await world.item(100_000, { pools: [venue] }),
    await world.item(undefined, { units: [{ id: "é1" }, { id: "é2" }] }),
  ];
  const first = order(seats, "ana", { confirm: true });
  const { id } = (await world.gateway.reserve(first)).reservation;
  const history = await world.gateway.reservations.history(id);
  let isDumping = true;
  const sale = together(4, async (user) => {
    for (let turn = 0; isDumping && turn < 2000; turn++) await world.hold(show, user);
  });
  const flags = /^mysqldump (.*) shop >/m.exec(readPage("docs/operations.md"))[1].split(" ");
  const dump = await runOn(world, "mysqldump", flags).finally(() => {
    isDumping = false;
  });
  await sale;

  const restored = await emptyDatabase();
  await runOn(restored, "mysql", [], dump);
  expect(await migrate(restored.urls)).toEqual({ applied: 0 });
  const gateway = await createGateway({ ...restored.urls, jobs: false, logger: silentLogger });
  onTestFinished(() => gateway.close());
  expect(await gateway.reserve(first)).toMatchObject({ replayed: true, reservation: { id } });
  expect(await gateway.reservations.history(id)).toEqual(history);
  for (const sku of [show, seats]) expect(await gateway.reserve(order(sku, "new"))).toMatchObject({ ok: true });
  expect(await gateway.reserve(order(seats, "late"))).toMatchObject({ code: "sold_out" });
  for (const sku of [venue, show, seats]) expect(await gateway.items.audit(sku)).toEqual({ ok: true, problems: [] });
});

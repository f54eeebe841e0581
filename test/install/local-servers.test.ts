import { once } from "node:events";
import { connect } from "node:net";
import { createConnection } from "mysql2/promise";
import { expect, test } from "vitest";
import { startDev } from "../support/dev.js";
import { runCli, scratchFolder } from "../support/processes.js";

function isListening(url) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  return once(socket, "connect").then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}

test("dev starts servers: the printed request buys, the sale survives Ctrl-C and a kill, and nothing is left running", async () => {
  const dataDir = await scratchFolder();
  // Keeps `dev` off a Docker engine, where its volume would be the developer's own.
  const env = { DOCKER_HOST: `unix://${dataDir}/no-engine` };
  const first = await startDev(dataDir, env, 300_000);
  expect(await first.buy()).toMatchObject({ status: "confirmed" });
  const mysql = await createConnection(first.serverUrls[0]);
  const [settings] = await mysql.query("select @@bind_address as address").finally(() => mysql.end());
  expect(settings).toEqual([{ address: "127.0.0.1" }]);
  expect(await runCli(["dev", "--data-dir", dataDir], { ...env, PORT: "0" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Another"),
  });
  first.child.kill("SIGINT");
  expect(await first.ended).toMatchObject({ code: 0, stderr: "" });
  expect(await Promise.all(first.serverUrls.map(isListening))).toEqual([false, false]);

  const second = await startDev(dataDir, env);
  await second.buy();
  second.child.kill("SIGKILL");
  await expect.poll(() => Promise.all(second.serverUrls.map(isListening))).toEqual([false, false]);

  const third = await startDev(dataDir, env);
  expect(await third.request("GET", "/v1/items/sample-ticket")).toMatchObject({ body: { sold: 2 } });
});

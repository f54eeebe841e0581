import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { start } from "../../support/processes.js";

// Ten minutes are longer than the test may take, so the program cannot be waiting for the driver to give up.
const PROGRAM = `
  import { ConnectionPool } from "${new URL("../../../dist/platform/mysql/connection-pool.js", import.meta.url)}";
  import { toDriverOptions } from "${new URL("../../../dist/platform/mysql/target.js", import.meta.url)}";
  const pool = new ConnectionPool(toDriverOptions({ uri: process.argv[1], connectTimeout: 600_000 }), 1);
  console.log(await pool.use(100, async () => "answered").catch(() => "failed"));
  await pool.close();`;

test.each([1, 2])(
  "a program exits once its pool is closed, though %i frozen hosts have not greeted it",
  async (hosts) => {
    const frozen = createServer((socket) => socket.resume().on("error", () => {}));
    await once(frozen.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void frozen.close());
    const url = `mysql://shop@${Array(hosts).fill(`127.0.0.1:${frozen.address().port}`)}/shop`;
    const { ended } = start(process.execPath, ["--input-type=module", "-e", PROGRAM, url]);
    expect(await ended).toEqual({ code: 0, stdout: "failed\n", stderr: "" });
  },
);

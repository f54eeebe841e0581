import { exec } from "node:child_process";
import { promisify } from "node:util";
import { httpClient, startCli } from "./processes.js";

export async function startDev(dataDir, env, timeoutMs?) {
  const dev = startCli(["dev", "--data-dir", dataDir], { PORT: "0", ...env });
  await dev.waitFor(/Ctrl-C/, timeoutMs);
  const { stdout } = dev.output;
  const [address] = /http:\S+/.exec(stdout);
  const buy = async () =>
    JSON.parse(
      (await promisify(exec)(/curl .*reservations.*/.exec(stdout)[0], { env: { ...process.env, ...env } })).stdout,
    );
  return {
    ...dev,
    ...httpClient(address),
    buy,
    serverUrls: Array.from(stdout.matchAll(/_URL=(\S+)/g), ([, url]) => url),
  };
}

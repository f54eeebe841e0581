// Sales over HTTP, alone and beside what five open consoles ask of the same service.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { plainRequests, served } from "./processes.js";

const CONSOLES = 5;

/** What the first view of src/http/pages/console reads, and how often. */
const POLLS = [
  ["/v1/fleet", 1000],
  ["/readyz", 1000],
  ["/v1/items?limit=11", 1000],
  ["/v1/whoami", 5000],
  ["/v1/consumers", 10_000],
];

export const besideConsoles = served(async (address, load) => {
  let isOpen = true;
  async function poll(index, [path, everyMs]) {
    // Consoles that asked at the same moment would share their reads.
    await sleep((index * 1000) / CONSOLES);
    while (isOpen) {
      const asked = fetch(address + path, { headers: { authorization: "Bearer console" } });
      const [reply] = await Promise.all([asked, sleep(everyMs)]);
      assert.equal(reply.status, 200, await reply.text());
    }
  }
  const consoles = Array.from({ length: CONSOLES }, (_, index) => POLLS.map((each) => poll(index, each)));
  const sales = plainRequests(address, load).finally(() => {
    isOpen = false;
  });
  return (await Promise.all([sales, ...consoles.flat()]))[0];
});

import type { VNode } from "preact";
import type { Item, Queue, QueuePage } from "stockgate";
import { go, linkTo } from "../data/address.js";
import { find, get, url } from "../data/api.js";
import { hasSeats } from "../data/items.js";
import { usePoll } from "../data/poll.js";
import { isRehearsal } from "../data/rehearsals.js";
import { useFleet } from "../data/watch-fleet.js";
import { Card, Empty, Loaded } from "../parts/card.js";
import { count, duration, time } from "../parts/format.js";
import { ItemRow } from "./item-row.js";
import { QueueRow } from "./queues.js";
import { Seats } from "./seats.js";
import { Traffic } from "./traffic.js";
import type { ViewProps } from "./view.js";

/** An item does not name its queue, so that is looked for once, among the queues. */
async function nameOfQueue(sku: string): Promise<string | null> {
  if (isRehearsal(sku)) return sku;
  for (let after: string | null = ""; after !== null; ) {
    const page: QueuePage = await get("v1/queues", { after, limit: 1000 });
    const queue = page.queues.find(({ skus, ended }) => !ended && skus.includes(sku));
    if (queue) return queue.name;
    after = page.next;
  }
  return null;
}

function settingsOf({
  perUserLimit,
  opensAt,
  closesAt,
  pools,
  poolOnly,
  limits,
  allocatedFrom,
  allocated,
}: Item): string[] {
  const drawn = pools.map((pool) => (typeof pool === "string" ? pool : `${pool.quantity} × ${pool.sku}`));
  return [
    perUserLimit !== null && `${perUserLimit} for each user`,
    ...limits.map(({ by, max, windowMs }) => `${max} for each ${by}${windowMs ? ` within ${duration(windowMs)}` : ""}`),
    opensAt && `opens ${time(opensAt)}`,
    closesAt && `closes ${time(closesAt)}`,
    pools.length > 0 && `draws on ${drawn.join(", ")}`,
    poolOnly && "sold only through other items",
    allocatedFrom && `allocated from ${allocatedFrom}`,
    allocated > 0 && `${count(allocated)} allocated`,
  ].filter((words) => typeof words === "string");
}

function ItemTraffic({ sku }: { sku: string }): VNode {
  return <Traffic watch={useFleet(sku)} />;
}

export function ItemView({ query }: ViewProps): VNode {
  const { sku = "", section } = query;
  const name = usePoll(`${sku}\n${query.queue}`, null, async () => query.queue ?? (await nameOfQueue(sku)));
  // Read together, so that the queue's row does not come later and push the seats down.
  const reading = usePoll(`${sku}\n${name.data}`, 1000, async () => {
    if (name.data === undefined) return undefined;
    const [item, queue] = await Promise.all([
      sku ? find<Item>(url`v1/items/${sku}`) : null,
      name.data === null ? null : find<Queue>(url`v1/queues/${name.data}`),
    ]);
    return { item, queue };
  });
  const stale = name.stale ?? reading.stale;
  const { item, queue } = reading.data ?? {};
  const missing = isRehearsal(sku)
    ? "This rehearsal has ended, and its item is deleted."
    : `There is no such item: ${sku}`;
  return (
    <>
      <Card title={isRehearsal(sku) ? "Rehearsal" : "Item"} stale={stale}>
        <Loaded reading={{ data: item, stale }}>
          {(found) =>
            found ? (
              <>
                <ItemRow key={sku} item={found} isStale={stale !== null} />
                {queue && <QueueRow key={queue.name} queue={queue} isStale={stale !== null} />}
                <p class="quiet">
                  <a href={linkTo("orders", { sku })}>Its orders</a>
                  {!isRehearsal(sku) && (
                    <>
                      {" "}
                      · <a href={linkTo("box-office", { sku })}>Box office</a>
                    </>
                  )}
                  {queue && (
                    <>
                      {" "}
                      · <a href={linkTo("entries", { queue: queue.name })}>Queue entries</a>
                    </>
                  )}
                  {settingsOf(found).map((words) => ` · ${words}`)}
                </p>
              </>
            ) : (
              <Empty>{missing}</Empty>
            )
          }
        </Loaded>
      </Card>
      {item && <ItemTraffic key={sku} sku={sku} />}
      {item && hasSeats(item) && (
        <Seats sku={sku} section={section} onSection={(chosen) => go("item", { ...query, section: chosen })} />
      )}
    </>
  );
}

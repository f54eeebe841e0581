import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Item } from "stockgate";
import { type Action, useAttempt, useLatest } from "../data/actions.js";
import { go, linkTo } from "../data/address.js";
import { find, url } from "../data/api.js";
import { findItems, hasSeats, poolsOf } from "../data/items.js";
import { usePoll } from "../data/poll.js";
import { Card, Empty, Figure, Loaded, Pill } from "../parts/card.js";
import { Outcome, SearchBox, useMay } from "../parts/controls.js";
import { count } from "../parts/format.js";
import { toggled } from "../parts/seat-canvas.js";
import { Allocations } from "./allocations.js";
import { SellAtDoor, SetAside } from "./door.js";
import { stateOf } from "./item-row.js";
import { CancelOrReopen, ChangeSettings } from "./item-settings.js";
import { Seats } from "./seats.js";
import type { ViewProps } from "./view.js";

const canAllocate = ({ unlimited, allocatedFrom }: Item): boolean => !unlimited && !allocatedFrom;

function Facts({ item }: { item: Item }): VNode {
  const link = (sku: string): VNode => <a href={linkTo("box-office", { sku })}>{sku}</a>;
  return (
    <dl class="facts brief">
      <Figure label="Available">{item.unlimited ? "Unlimited" : count(item.available)}</Figure>
      <Figure label="Held">{count(item.held)}</Figure>
      <Figure label="Sold">{count(item.sold)}</Figure>
      {item.short > 0 && <Figure label="Shortfall">{count(item.short)}</Figure>}
      {item.allocatedFrom && <Figure label="Set aside from">{link(item.allocatedFrom)}</Figure>}
      {poolsOf(item).map(({ sku, quantity }) => (
        <Figure key={sku} label="Each unit takes">
          {count(quantity)} × {link(sku)}
        </Figure>
      ))}
    </dl>
  );
}

/** Whether the item shows what an action did. */
function shows({ allocations, cancelledAt, held, sold }: Item, { path, body }: Action): boolean | undefined {
  if (path.endsWith("/allocations")) return allocations.includes(Object(body).sku) || undefined;
  if (path.endsWith("/reopen")) return !cancelledAt;
  if (!path.endsWith("/cancel")) return undefined;
  return cancelledAt ? held + sold === 0 || undefined : false;
}

type Found = { item: Item; allocations: Item[] };

function Desk({ item, allocations, stale, query }: Found & { stale: string | null; query: ViewProps["query"] }): VNode {
  const { sku } = item;
  const [picked, setPicked] = useState<readonly string[]>([]);
  // Apart, so that a sale that is in doubt is never sent again by another button.
  const [selling, allocating, changing] = [`sell ${sku}`, `set aside ${sku}`, `settings ${sku}`];
  const latest = useLatest(changing, selling, allocating);
  const attempt = useAttempt(latest);
  const takenAt = latest !== changing && attempt?.state === "done" ? attempt.at : null;
  useEffect(() => setPicked((seats) => (takenAt === null ? seats : [])), [takenAt]);

  const [seats, mayPick] = [hasSeats(item) ? picked : null, useMay("staff")];
  const onPick = (id: string): void => setPicked((now) => (id ? toggled(now, id) : now));
  return (
    <>
      <Card title="Box office" stale={stale} class="desk">
        <p class="subject">
          <a class="name" href={linkTo("item", { sku })}>
            {sku}
          </a>{" "}
          <Pill label={stateOf(item)} /> <a href={linkTo("orders", { sku })}>Its orders</a>
        </p>
        <Facts item={item} />
        {seats && mayPick && (
          <div class="tools">
            <SearchBox label="A seat's id" value="" maxLength={128} isCleared onSearch={onPick} />
            <p class="picked" role="status" tabIndex={picked.length > 0 ? 0 : undefined}>
              {picked.length > 0 ? `Picked: ${picked.join(", ")}` : "Or pick seats on the map."}
            </p>
          </div>
        )}
        <div class="buttons">
          <SellAtDoor item={item} seats={seats} subject={selling} />
          {canAllocate(item) && <SetAside item={item} allocations={allocations} seats={seats} subject={allocating} />}
          <ChangeSettings item={item} subject={changing} />
          <CancelOrReopen item={item} subject={changing} />
        </div>
        <Outcome subject={latest} isShown={(action) => (stale ? undefined : shows(item, action))} />
      </Card>
      {seats && (
        <Seats
          sku={sku}
          section={query.section}
          onSection={(section) => go("box-office", { sku, section })}
          picking={mayPick ? { picked, onPick } : undefined}
        />
      )}
    </>
  );
}

async function readItem(sku: string): Promise<Found | null> {
  const item = sku ? await find<Item>(url`v1/items/${sku}`) : null;
  return item && { item, allocations: await findItems(item.allocations) };
}

export function BoxOfficeView({ query }: ViewProps): VNode {
  const { sku = "" } = query;
  const reading = usePoll(sku, 1000, () => readItem(sku));
  const { data, stale } = reading;
  if (!data) {
    return (
      <Card title="Box office" stale={stale}>
        <Loaded reading={reading}>{() => <Empty>There is no such item: {sku}</Empty>}</Loaded>
      </Card>
    );
  }
  return (
    <>
      <Desk key={sku} {...data} stale={stale} query={query} />
      {canAllocate(data.item) && <Allocations items={data.allocations} stale={stale} />}
    </>
  );
}

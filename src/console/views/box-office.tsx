import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Item } from "stockgate";
import { useAttempt } from "../data/actions.js";
import { go, linkTo } from "../data/address.js";
import { find, url } from "../data/api.js";
import { findItems } from "../data/items.js";
import { usePoll } from "../data/poll.js";
import { Card, Empty, Figure, Loaded, Pill } from "../parts/card.js";
import { Outcome, SearchBox, useMay } from "../parts/controls.js";
import { count } from "../parts/format.js";
import { Allocations } from "./allocations.js";
import { SellAtDoor, SetAside } from "./door.js";
import { stateOf } from "./item-row.js";
import { CancelOrReopen, ChangeSettings } from "./item-settings.js";
import { Seats } from "./seats.js";
import type { ViewProps } from "./view.js";

function Facts({ item }: { item: Item }): VNode {
  const pools = item.pools.map((pool) => (typeof pool === "string" ? { sku: pool, quantity: 1 } : pool));
  const link = (sku: string): VNode => <a href={linkTo("box-office", { sku })}>{sku}</a>;
  return (
    <dl class="facts">
      <Figure label="Available">{item.unlimited ? "Unlimited" : count(item.available)}</Figure>
      <Figure label="Sold">{count(item.sold)}</Figure>
      {item.short > 0 && <Figure label="Short of its count by">{count(item.short)}</Figure>}
      {item.allocatedFrom && <Figure label="Set aside from">{link(item.allocatedFrom)}</Figure>}
      {pools.map(({ sku, quantity }) => (
        <Figure key={sku} label="Each unit takes">
          {count(quantity)} × {link(sku)}
        </Figure>
      ))}
    </dl>
  );
}

function Desk({ item, stale, query }: { item: Item; stale: string | null; query: ViewProps["query"] }): VNode {
  const { sku } = item;
  const [picked, setPicked] = useState<readonly string[]>([]);
  // Apart, so that a sale that is in doubt is never sent again by another button.
  const subjects = ["sell", "set aside", "settings"].map((what) => `${what} ${sku}`) as [string, string, string];
  const attempts = [useAttempt(subjects[0]), useAttempt(subjects[1]), useAttempt(subjects[2])];
  const times = attempts.map((attempt) => attempt?.at ?? 0);
  const latest = times.indexOf(Math.max(...times));
  const doneAt = latest < 2 && attempts[latest]?.state === "done" ? times[latest] : null;
  useEffect(() => setPicked((seats) => (doneAt === null ? seats : [])), [doneAt]);

  const [hasSeats, mayPick] = [item.hasUnits && !item.secret, useMay("staff")];
  const seats = hasSeats ? picked : null;
  function onPick(id: string): void {
    if (id) setPicked((now) => (now.includes(id) ? now.filter((other) => other !== id) : [...now, id]));
  }
  return (
    <>
      <Card title="Box office" stale={stale} class="desk">
        <p>
          <a href={linkTo("item", { sku })}>{sku}</a> <Pill label={stateOf(item)} />{" "}
          <a href={linkTo("orders", { sku })}>Its orders</a>
        </p>
        <Facts item={item} />
        {hasSeats && mayPick && (
          <div class="tools">
            <SearchBox label="A seat's id" value="" maxLength={128} isCleared onSearch={onPick} />
            <p role="status">{picked.length > 0 ? `Picked: ${picked.join(", ")}` : "Or pick seats on the map."}</p>
          </div>
        )}
        <div class="buttons">
          <SellAtDoor item={item} seats={seats} subject={subjects[0]} />
          {!item.unlimited && !item.allocatedFrom && <SetAside item={item} seats={seats} subject={subjects[1]} />}
          <ChangeSettings item={item} subject={subjects[2]} />
          <CancelOrReopen item={item} subject={subjects[2]} />
        </div>
        <Outcome subject={subjects[latest] as string} />
      </Card>
      {hasSeats && (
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

async function readItem(sku: string): Promise<{ item: Item; allocations: Item[] } | null> {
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
      <Desk key={sku} item={data.item} stale={stale} query={query} />
      {!data.item.unlimited && !data.item.allocatedFrom && <Allocations items={data.allocations} stale={stale} />}
    </>
  );
}

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { linkTo, useAddress } from "../data/address.js";
import { useScrollPlaces } from "../data/scroll.js";
import { useFleet } from "../data/watch-fleet.js";
import { Card, Empty } from "../parts/card.js";
import { BoxOfficeView } from "./box-office.js";
import { ConsumersView, needsAttention, useConsumers } from "./consumers.js";
import { EntriesView } from "./entries.js";
import { FleetView } from "./fleet.js";
import { ItemView } from "./item.js";
import { LocksView } from "./locks.js";
import { OrderView } from "./order.js";
import { OrdersView } from "./orders.js";
import { PaymentsView } from "./payments.js";
import { QueuesView } from "./queues.js";
import { ReportView } from "./report.js";
import { SaleView } from "./sale.js";
import { Servers } from "./servers.js";
import type { ViewProps } from "./view.js";

export type Caller = { name: string; role: "shop" | "support" | "staff" | "admin" };

/** By address. One with `under` has no tab of its own.  */
const VIEWS = new Map<string, { title: string; View(props: ViewProps): VNode; under?: string }>([
  ["", { title: "Sale", View: SaleView }],
  ["item", { title: "Item", View: ItemView, under: "" }],
  ["box-office", { title: "Box office", View: BoxOfficeView, under: "" }],
  ["queues", { title: "Queues", View: QueuesView }],
  ["entries", { title: "Entries", View: EntriesView, under: "queues" }],
  ["orders", { title: "Orders", View: OrdersView }],
  ["order", { title: "Order", View: OrderView, under: "orders" }],
  ["payments", { title: "To pay back", View: PaymentsView }],
  ["report", { title: "Report", View: ReportView }],
  ["consumers", { title: "Consumers", View: ConsumersView }],
  ["fleet", { title: "Gateways", View: FleetView }],
  ["locks", { title: "Locks", View: LocksView }],
]);

export const Brand = (): VNode => (
  <h1>
    <img src="console/icon.svg" alt="" width="26" height="26" /> Stockgate
  </h1>
);

export function Shell({ caller }: { caller: Caller }): VNode {
  // First, so that it notes the place before the next view has replaced this one.
  useScrollPlaces();
  const [{ view, query }, watch] = [useAddress(), useFleet()];
  const troubled = useConsumers(10_000).data?.some(needsAttention);
  const [current, main] = [VIEWS.get(view), useRef<HTMLElement>(null)];
  const isFirst = useRef(true);

  useEffect(() => {
    document.title = `${current?.title ?? "Not found"} · Stockgate console`;
    // The link that led here may have gone with the view that it was in.
    if (!isFirst.current && document.activeElement === document.body) main.current?.focus({ preventScroll: true });
    isFirst.current = false;
  }, [current]);

  const tabs = [...VIEWS].filter(([, { under }]) => under === undefined);
  return (
    <>
      <header class="top">
        <Brand />
        <p class="quiet line caller">
          {[caller.name, caller.role === "support" && "read only"].filter(Boolean).join(", ")}
        </p>
        <Servers watch={watch} />
      </header>
      <nav class="tabs" aria-label="Views">
        {tabs.map(([name, { title }]) => (
          <a key={name} href={linkTo(name)} aria-current={name === (current?.under ?? view) ? "page" : undefined}>
            {title}
            {name === "consumers" && troubled && (
              <b role="img" aria-label="need attention">
                !
              </b>
            )}
          </a>
        ))}
      </nav>
      <main ref={main} tabIndex={-1}>
        {current ? (
          <current.View query={query} watch={watch} />
        ) : (
          <Card title="Not found">
            <Empty>The console has no view at this address.</Empty>
          </Card>
        )}
      </main>
    </>
  );
}

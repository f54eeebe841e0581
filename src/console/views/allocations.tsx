import type { VNode } from "preact";
import type { Item } from "stockgate";
import type { Action } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { justNow, url } from "../data/api.js";
import { Card, Figure } from "../parts/card.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { Outcome } from "../parts/controls.js";
import { count, time } from "../parts/format.js";
import { SteadyList } from "../parts/steady.js";

function termOf({ state, closesAt, cancelledAt }: Item): string {
  if (state === "closed") return cancelledAt ? "Cancelled" : "Handed back";
  return closesAt ? `Until ${time(closesAt)}` : "Until handed back";
}

function AllocationRow({ item }: { item: Item }): VNode {
  const { sku, state, available, held, sold } = item;
  const subject = `hand back ${sku}`;
  const handBack = (form: FormData): Action => ({
    method: "PATCH",
    path: url`v1/items/${sku}`,
    body: { opensAt: null, closesAt: justNow(), reason: reasonIn(form) },
    words: ["Closing it…", "Closed. Its free units go back."],
  });
  return (
    <div class="row">
      <a class="name" href={linkTo("box-office", { sku })} title={sku}>
        {sku}
      </a>
      <div class="buttons">
        <Confirmed
          subject={subject}
          text="Hand back"
          of={sku}
          title={`Hand ${sku} back?`}
          confirm="Hand it back"
          isPossible={state !== "closed"}
          actionOf={handBack}
        >
          <p>Its free units go back on general sale, and so does every unit that is freed later.</p>
          <ReasonField />
        </Confirmed>
      </div>
      <p class="state line">
        <small>{termOf(item)}</small>
      </p>
      <Outcome subject={subject} />
      <dl class="figures">
        <Figure label="Available">{count(available)}</Figure>
        <Figure label="Held">{count(held)}</Figure>
        <Figure label="Sold">{count(sold)}</Figure>
      </dl>
    </div>
  );
}

export function Allocations({ items, stale }: { items: Item[]; stale: string | null }): VNode {
  return (
    <Card title="Allocations" stale={stale}>
      <SteadyList class="rows" entries={items} keyOf={({ sku }) => sku} empty="Nothing is set aside.">
        {(item) => <AllocationRow item={item} />}
      </SteadyList>
    </Card>
  );
}

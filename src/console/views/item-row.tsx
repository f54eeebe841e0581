import type { VNode } from "preact";
import type { Item } from "stockgate";
import { type Action, act, useAttempt, useLatest } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { url } from "../data/api.js";
import { Figure, type Label, Pill } from "../parts/card.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { ActionButton, Outcome } from "../parts/controls.js";
import { count, plural } from "../parts/format.js";

const STATES: Record<Item["state"], Label> = {
  on_sale: ["good", "On sale"],
  sold_out: ["bad", "Sold out"],
  paused: ["warn", "Paused"],
  not_open: ["plain", "Not open"],
  closed: ["plain", "Closed"],
};

export const stateOf = ({ state, cancelledAt }: Item): Label => (cancelledAt ? ["bad", "Cancelled"] : STATES[state]);

const percent = (part: number, whole: number): string => `${(100 * part) / whole || 0}%`;

/** From here on, what an unlimited item can sell may only reflect that its pools are unlimited too. */
const PLENTY = 1_000_000;

/** Why the state, or what can be bought, is not what the item's own figures suggest. */
function poolNote({ state, paused, available, sellable, unlimited }: Item): string | null {
  if (state === "paused" && !paused) return "its pool is paused";
  if (state === "sold_out" && available > 0) return "its pool is sold out";
  return state === "on_sale" && sellable < (unlimited ? PLENTY : available)
    ? `its pool leaves ${count(sellable)}`
    : null;
}

function Bars({ item }: { item: Item }): VNode {
  // An unlimited item has no stock to draw.
  const shown = item.unlimited ? { ...item, shardStock: [], available: 0, stock: item.sold + item.held } : item;
  const { shardStock, stock } = shown;
  const fullest = Math.max(...shardStock);
  const dry = shardStock.filter((units) => units === 0).length;
  return (
    <div class="bars">
      <div
        class="shards"
        role="img"
        aria-label={item.unlimited ? "It never runs out" : `${dry} of ${plural(shardStock.length, "shard")} are empty`}
      >
        {shardStock.map((units, shard) => (
          <i key={shard} title={`Shard ${shard}: ${count(units)}`} style={{ height: percent(units, fullest) }} />
        ))}
      </div>
      <div class="share">
        {(["sold", "held", "available"] as const).map((figure) => (
          <i key={figure} class={figure} title={figure} style={{ width: percent(shown[figure], stock) }} />
        ))}
      </div>
    </div>
  );
}

function addition(sku: string, form: FormData): Action {
  const delta = Number(form.get("units"));
  return {
    method: "POST",
    path: url`v1/items/${sku}/adjustments`,
    body: { delta, reason: reasonIn(form) },
    once: true,
    words: [`Adding ${plural(delta, "unit")}…`, `Added ${plural(delta, "unit")}.`],
  };
}

export function ItemRow({ item, isStale }: { item: Item; isStale: boolean }): VNode {
  const { sku, paused } = item;
  // Apart, so that an addition that is in doubt never stands in the way of Pause.
  const [pausing, adding] = [`pause ${sku}`, `add ${sku}`];
  const [pause, latest] = [useAttempt(pausing), useLatest(pausing, adding)];
  const toggle: Action = {
    method: "PATCH",
    path: url`v1/items/${sku}`,
    body: { paused: !paused },
    words: paused ? ["Resuming…", "Resumed."] : ["Pausing…", "Paused."],
  };
  const isShown = ({ body }: Action): boolean | undefined =>
    isStale || latest === adding ? undefined : Object(body).paused === paused;
  return (
    <div class="row item">
      <a class="name" href={linkTo("item", { sku })} title={sku}>
        {sku}
      </a>
      <div class="buttons">
        <ActionButton
          text={paused ? "Resume" : "Pause"}
          of={sku}
          isBusy={pause?.state === "pending"}
          onPress={() => act(pausing, toggle)}
        />
        {!item.hasUnits && !item.unlimited && !item.cancelledAt && (
          <Confirmed
            subject={adding}
            text="Add stock"
            of={sku}
            title={`Add stock to ${sku}`}
            confirm="Add"
            actionOf={(form) => addition(sku, form)}
          >
            <label>
              Units to add <input name="units" type="number" min={1} max={1e12} required />
            </label>
            <ReasonField />
          </Confirmed>
        )}
      </div>
      <p class="state line">
        <Pill label={stateOf(item)} /> <small>{poolNote(item) ?? item.category}</small>
      </p>
      <Outcome subject={latest} isShown={isShown} />
      <dl class="figures">
        <Figure label="Available">{item.unlimited ? "Unlimited" : count(item.available)}</Figure>
        <Figure label="Held">{count(item.held)}</Figure>
        <Figure label="Sold">{count(item.sold)}</Figure>
      </dl>
      <Bars item={item} />
    </div>
  );
}

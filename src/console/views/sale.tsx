import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Item, ItemPage } from "stockgate";
import { go, linkTo } from "../data/address.js";
import { find, get, url } from "../data/api.js";
import { findItems } from "../data/items.js";
import { usePoll } from "../data/poll.js";
import type { Watch } from "../data/watch-fleet.js";
import { Card, Loaded } from "../parts/card.js";
import { Pager, SearchBox } from "../parts/controls.js";
import { SteadyList } from "../parts/steady.js";
import { ItemRow } from "./item-row.js";
import { Traffic } from "./traffic.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 10;
const MAX_NEAREST = 5;

/** The page that starts at `from`, and the first item of the next. Empty if there is no such item. */
async function readPage(from: string): Promise<Item[]> {
  const following = get<ItemPage>("v1/items", { after: from, limit: from ? PAGE_SIZE : PAGE_SIZE + 1 });
  if (!from) return (await following).items;
  const [first, { items }] = await Promise.all([find<Item>(url`v1/items/${from}`), following]);
  return first ? [first, ...items] : [];
}

/** The skus that stand next to this one, however it is cased. Those that start with it come first. */
async function nearestSkus(sku: string): Promise<string[]> {
  const spellings = [...new Set([sku, sku.toLowerCase(), sku.toUpperCase()])];
  const pages = await Promise.all(
    spellings.flatMap((each) =>
      ["after", "before"].map((side) => get<ItemPage>("v1/items", { [side]: each, limit: PAGE_SIZE })),
    ),
  );
  const exact = await Promise.all(spellings.map((each) => find<Item>(url`v1/items/${each}`)));
  const found = [...exact, ...pages.flatMap(({ items }) => items)].flatMap((item) => item?.sku ?? []);
  const shared = (other: string): number =>
    [...`${sku.toLowerCase()}\n`].findIndex((letter, at) => [...other.toLowerCase()][at] !== letter);
  return [...new Set(found)].sort((a, b) => shared(b) - shared(a)).slice(0, MAX_NEAREST);
}

function Nearest({ sku }: { sku: string }): VNode {
  const skus = usePoll(sku, null, () => nearestSkus(sku)).data ?? [];
  return (
    <p class="empty">
      {skus.length > 0 && "The nearest:"}
      {skus.map((from) => (
        <span key={from}>
          {" "}
          <a href={linkTo("", { from })}>{from}</a>
        </span>
      ))}
    </p>
  );
}

async function linkToPrevious(from: string): Promise<string | null> {
  if (!from) return null;
  const { items, next } = await get<ItemPage>("v1/items", { before: from, limit: PAGE_SIZE });
  return items[0] ? linkTo("", { from: next && items[0].sku }) : null;
}

function InDemand({ watch: { skus, members } }: { watch: Watch }): VNode {
  const active = new Set(members.flatMap(({ activeSkus }) => activeSkus));
  return (
    <div class="demand">
      <span class="quiet">In demand</span>
      <SteadyList class="chips" grows entries={skus} keyOf={(sku) => sku} empty="Nothing lately">
        {(sku) => (
          <a class={active.has(sku) ? "active" : ""} href={linkTo("item", { sku })} title={sku}>
            {sku}
          </a>
        )}
      </SteadyList>
    </div>
  );
}

export function SaleView({ watch, query: { from = "" } }: ViewProps): VNode {
  const shown = useMemo(() => ({ items: [] as readonly Item[] }), [from]);
  const page = usePoll(from, 1000, async () => {
    const found = await readPage(from);
    const missing = shown.items.map(({ sku }) => sku).filter((sku) => found.every((item) => item.sku !== sku));
    return [found, await findItems(missing)] as const;
  });
  const previous = usePoll(from, 10_000, () => linkToPrevious(from));
  const next = page.data?.[0][PAGE_SIZE];
  const empty = from ? `There is no such item: ${from}` : "There are no items yet.";
  return (
    <>
      <Traffic watch={watch} />
      <Card title="Items" stale={page.stale}>
        <InDemand watch={watch} />
        <div class="tools">
          <SearchBox label="Go to a sku" value={from} maxLength={128} onSearch={(sku) => go("", { from: sku })} />
          <Pager of="items" previous={previous.data ?? null} next={next ? linkTo("", { from: next.sku }) : null} />
        </div>
        <div class={from ? "page" : ""}>
          <Loaded key={from} reading={page}>
            {([items, pushedOff]) => (
              <SteadyList
                class="rows"
                entries={items.slice(0, PAGE_SIZE)}
                pushedOff={[...items, ...pushedOff]}
                onShown={(all) => Object.assign(shown, { items: all })}
                keyOf={({ sku }) => sku}
                empty={empty}
              >
                {(item) => <ItemRow item={item} isStale={page.stale !== null} />}
              </SteadyList>
            )}
          </Loaded>
          {from && page.data?.[0].length === 0 && <Nearest sku={from} />}
        </div>
      </Card>
    </>
  );
}

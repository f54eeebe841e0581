import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Item, ItemPage } from "stockgate";
import { go, linkTo } from "../data/address.js";
import { find, get, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import type { Watch } from "../data/watch-fleet.js";
import { Card, Loaded } from "../parts/card.js";
import { Pager, SearchBox } from "../parts/controls.js";
import { SteadyList } from "../parts/steady.js";
import { ItemRow } from "./item-row.js";
import { Traffic } from "./traffic.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 10;

/** The page that starts at `from`, and the first item of the next. Empty if there is no such item. */
async function readPage(from: string): Promise<Item[]> {
  const following = get<ItemPage>("v1/items", { after: from, limit: from ? PAGE_SIZE : PAGE_SIZE + 1 });
  if (!from) return (await following).items;
  const [first, { items }] = await Promise.all([find<Item>(url`v1/items/${from}`), following]);
  return first ? [first, ...items] : [];
}

async function findItems(skus: string[]): Promise<Item[]> {
  if (skus.length === 0) return [];
  const { items } = await get<{ items: (Item | null)[] }>(`v1/items?${skus.map((sku) => url`sku=${sku}`).join("&")}`);
  return items.filter((item) => item !== null);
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
      <SteadyList class="chips" entries={skus} keyOf={(sku) => sku} empty="Nothing lately">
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
        </div>
      </Card>
    </>
  );
}

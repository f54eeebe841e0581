import type { VNode } from "preact";
import type { SalesRow } from "../../features/support/types.js";
import { linkTo } from "../data/address.js";
import { count } from "../parts/format.js";

const MOST_ITEMS = 6;
const COLUMNS_TO_A_LABEL = 6;

type Props = { rows: SalesRow[]; starts: string[]; format: Intl.DateTimeFormatOptions };
type Series = { sku: string; total: number; sold: number[] };

/** The best sellers first. A ticket type's units are in its pool's row too, so items are never added up. */
function seriesOf({ rows, starts }: Props): Series[] {
  const bySku = new Map<string, Series>();
  for (const { sku, start, sold } of rows.filter((row) => row.sold > 0)) {
    const series = bySku.get(sku) ?? { sku, total: 0, sold: starts.map(() => 0) };
    const column = starts.findLastIndex((each) => each <= start);
    series.sold[column] = (series.sold[column] ?? 0) + sold;
    series.total += sold;
    bySku.set(sku, series);
  }
  return [...bySku.values()].sort((a, b) => b.total - a.total);
}

/** Each item has a scale of its own, which the figure on its tallest column gives. */
function Columns({ sold, names }: { sold: number[]; names: string[] }): VNode {
  const most = Math.max(...sold);
  const peak = sold.indexOf(most);
  return (
    <div class="columns" role="img" aria-label={`Units sold. The most were ${count(most)}, at ${names[peak]}.`}>
      {names.map((name, at) => (
        <span key={at} title={`${name}: ${count(sold[at] ?? 0)} sold`}>
          <i style={{ height: `${(100 * (sold[at] ?? 0)) / most}%` }}>{at === peak && <b>{count(most)}</b>}</i>
          {at % COLUMNS_TO_A_LABEL === 0 && at + 3 < names.length && <small>{name}</small>}
        </span>
      ))}
    </div>
  );
}

export function SoldChart(props: Props): VNode {
  const all = seriesOf(props);
  const names = props.starts.map((start) => new Date(start).toLocaleString("en-GB", props.format));
  return (
    <>
      <ul class="sold-chart">
        {all.slice(0, MOST_ITEMS).map(({ sku, total, sold }) => (
          <li key={sku}>
            <p>
              <a class="name" href={linkTo("item", { sku })}>
                {sku}
              </a>{" "}
              <small>{count(total)} sold</small>
            </p>
            <Columns sold={sold} names={names} />
          </li>
        ))}
      </ul>
      {all.length > MOST_ITEMS && <p class="quiet">These {MOST_ITEMS} sold the most. Name a sku to see another.</p>}
    </>
  );
}

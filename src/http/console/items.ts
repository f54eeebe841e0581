import type { Item, ItemPage } from "stockgate";
import { askForStock } from "./add-stock.js";
import { call, itemPath, type Problem } from "./api.js";
import { byId, cell, count, emptyRow, make, numberCell, row, show } from "./dom.js";

const PAGE_SIZE = 10;

const find = byId<HTMLInputElement>("find");
/** Where each page starts, up to the one that is shown. Only that page is read, however many items there are. */
let starts: string[] = [""];
let next: string | null = null;
let latestRead = 0;

function stateOf({ paused, opensAt, closesAt, available }: Item): [tone: string, text: string] {
  if (paused) return ["warn", "Paused"];
  if (opensAt && Date.parse(opensAt) > Date.now()) return ["", "Not open"];
  if (closesAt && Date.parse(closesAt) <= Date.now()) return ["", "Closed"];
  return available === 0 ? ["bad", "Sold out"] : ["good", "On sale"];
}

function bar(className: string, title: string, side: "width" | "height", share: number): HTMLElement {
  const element = Object.assign(make("i", className), { title });
  element.style[side] = `${100 * (share || 0)}%`;
  return element;
}

function button(text: string, action: string, sku: string): HTMLElement {
  return Object.assign(make("button", "", text), { name: action, value: sku });
}

function rowOf(item: Item): HTMLElement {
  const { sku, category, shardStock, paused } = item;
  const [tone, state] = stateOf(item);
  const shares = (["available", "held", "sold"] as const).map((figure) =>
    bar(figure, figure, "width", item[figure] / item.stock),
  );
  const fullest = Math.max(...shardStock);
  const shards = shardStock.map((units, shard) =>
    bar(units === 0 ? "dry" : "", `Shard ${shard}: ${count(units)}`, "height", units / fullest),
  );
  return row(
    make("td", "name", sku, make("small", "", category ?? "")),
    cell(make("span", `pill ${tone}`, state)),
    ...[item.available, item.held, item.sold].map((units) => numberCell(count(units))),
    cell(make("div", "share", ...shares)),
    cell(make("div", "shards", ...shards)),
    numberCell(
      paused ? button("Resume", "resume", sku) : button("Pause", "pause", sku),
      button("Add stock", "add", sku),
    ),
  );
}

export async function refreshItems(): Promise<void> {
  const read = ++latestRead;
  const start = starts.at(-1) ?? "";
  // A page starts after a sku, so the one that was typed is read by itself.
  const isTyped = starts.length === 1 && start !== "";
  const [page, typed] = await Promise.all([
    call<ItemPage>("GET", `items?limit=${PAGE_SIZE}${start && `&after=${encodeURIComponent(start)}`}`),
    isTyped &&
      call<Item>("GET", itemPath(start)).catch((problem: Problem) =>
        problem.status === 404 ? null : Promise.reject(problem),
      ),
  ]);
  if (read !== latestRead) return;
  next = page.next;
  byId<HTMLButtonElement>("next").disabled = next === null;
  byId<HTMLButtonElement>("previous").disabled = starts.length === 1;
  const rows = [...(typed ? [typed] : []), ...page.items].map(rowOf);
  show(
    byId("items"),
    ...(rows.length > 0 ? rows : [emptyRow(start ? "No items from this sku on." : "No items yet.", 8)]),
  );
}

export function showActive(skus: readonly string[]): void {
  const label = skus.length > 0 ? [make("span", "quiet", "In demand here")] : [];
  show(byId("active"), ...label, ...skus.map((sku) => button(sku, "find", sku)));
}

/** The next poll says so if this read fails. */
function turnTo(pages: string[]): void {
  [starts, next] = [pages, null];
  refreshItems().catch(() => {});
}

async function act(action: string, sku: string): Promise<void> {
  if (action === "add") return askForStock(sku);
  if (action === "find") find.value = sku;
  else await call("PATCH", itemPath(sku), { paused: action === "pause" });
  turnTo(action === "find" ? [sku] : starts);
}

function onClick({ target, detail }: MouseEvent): void {
  // The second click of a double click would land on Resume, or on whatever a closed dialog had covered.
  if (!(target instanceof HTMLButtonElement) || detail > 1) return;
  const { name, value } = target;
  show(byId("action-problem"));
  act(name, value).catch(({ message }: Problem) =>
    show(byId("action-problem"), `Could not ${name} ${value}: ${message}`),
  );
}

for (const id of ["items", "active"]) byId(id).addEventListener("click", onClick);
find.addEventListener("input", () => turnTo([find.value.trim()]));
byId("next").addEventListener("click", () => next !== null && turnTo([...starts, next]));
byId("previous").addEventListener("click", () => starts.length > 1 && turnTo(starts.slice(0, -1)));
byId("add-stock").addEventListener("close", () => turnTo(starts));

import type { Engine } from "../../engine/engine.js";
import type { Item } from "../../ledger/item.js";
import { toItem, withPools } from "../../ledger/item.js";
import type { Move, Moved } from "./commands/move.js";
import { describeMove } from "./commands/move.js";
import type { MoveInput } from "./inputs.js";
import { bySku } from "./item-reads.js";
import { requestDigestOf, rowKeyOf } from "./keyed.js";
import type { StoredItem, StoredRequest } from "./tables.js";
import { ITEMS, REQUESTS } from "./tables.js";

/** The replay of a move that was made before an archive took one of its skus away, if there was such a move. */
export async function replayOfMove(
  { ports: { store }, catalog }: Engine,
  { idempotencyKey, from, to }: MoveInput,
  some: Pick<Move, "quantity" | "units">,
): Promise<Moved | null> {
  const scan = { name: "named", equal: { sku: [from, to] }, orderBy: ["id"], limit: Number.MAX_SAFE_INTEGER };
  const named = ((await store.read([], [{ index: ITEMS, keys: [], scan }])).found[0]?.rows ?? []) as StoredItem[];
  const idsOf = (sku: string): number[] => named.flatMap((item) => (item.sku === sku ? item.id : []));
  const keys = idsOf(from).map((subject) => rowKeyOf({ kind: "move", subject, idempotencyKey }));
  if (keys.length === 0) return null;
  const { found } = await store.read([], [{ index: REQUESTS, keys }]);
  for (const { subject, requestDigest, result } of (found[0]?.rows ?? []) as StoredRequest[]) {
    const toId = idsOf(to).find((id) => requestDigestOf(describeMove(id, some)) === requestDigest);
    if (toId === undefined) continue;
    const { items: states, now } = await catalog.read([Number(subject), toId]);
    const items = new Map(states.map((state) => [state.settings.id, toItem(state, now)]));
    const [giver, taker] = [items.get(Number(subject)), items.get(toId)];
    const shown = (item: Item): Item => withPools(item, bySku([...items.values()]));
    const { moved } = result as { moved: number };
    if (giver && taker) return { ok: true, from: shown(giver), to: shown(taker), moved, replayed: true };
  }
  return null;
}

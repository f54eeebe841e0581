import type { Answer, Command, Routed } from "../ledger/command.js";
import { decide } from "../ledger/decide.js";
import { StockgateError } from "../ledger/errors.js";
import type { ShardSet } from "../ledger/item.js";
import { allShardsOf } from "../ledger/item.js";
import type { View } from "../ledger/ledger.js";
import { writesOf } from "../ledger/writes.js";
import type { Engine } from "./engine.js";
import type { StoreTransaction } from "./ports.js";
import { checkVersions, readView } from "./round.js";

/**
 * `outdated` gives a command as it must be routed now. Without one, its items' settings have changed.
 * `short` names the items of which the shards in view have too few units.
 */
export type PlayedAlone = { answers: Answer[] } | { outdated: Command | null } | { short: number[] };

/**
 * A round in a transaction that is not the engine's, such as a caller's or an import's. It takes the same guards as any
 * round, and the `wanted` shards, which are all those of its items unless given.
 */
export async function playAlone(
  { catalog, rulebook, ports: { random } }: Engine,
  tx: StoreTransaction,
  commands: readonly Routed[],
  {
    waitMs,
    plans,
    wanted = allShardsOf(commands.flatMap(({ claims }) => claims.map(({ item }) => item))),
  }: { waitMs: number; plans?: View["plans"]; wanted?: ShardSet },
): Promise<PlayedAlone> {
  const view = await readView(tx, commands, wanted, waitMs, {
    rulebook,
    plans: plans ?? (await catalog.plansFor(commands)),
  });
  if (!commands.every(checkVersions(view, wanted))) return { outdated: null };
  const { ledger, answers, outdated, borrowers } = decide(view, commands, random);
  for (const command of outdated.values()) return { outdated: command };
  if (borrowers.size > 0) return { short: [...borrowers.values()].flat() };
  for (const answer of answers.values()) if (answer instanceof StockgateError) throw answer;
  await tx.write(writesOf(ledger, random.newToken()), null);
  return { answers: [...answers.values()] as Answer[] };
}

/** So that a block's bits are a number that JavaScript holds exactly. */
const UNITS_IN_A_BLOCK = 32;

/**
 * Which of a block's units have an owner, lowest bit first, and how many owners they have in all. Rounds only add to
 * both or subtract from both. A second owner carries a bit, so the two disagree, and MySQL refuses the row.
 */
export type UnitBlock = { itemId: number; firstOrdinal: number; owned: number; owners: number };

/** What to add to the blocks when each of these units gains an owner (1) or loses one (-1). */
export function blockChanges(itemId: number, ordinals: Iterable<number>, sign: 1 | -1): UnitBlock[] {
  const changes = new Map<number, UnitBlock>();
  for (const ordinal of ordinals) {
    const firstOrdinal = ordinal - (ordinal % UNITS_IN_A_BLOCK);
    const change = changes.get(firstOrdinal) ?? { itemId, firstOrdinal, owned: 0, owners: 0 };
    change.owned += sign * 2 ** (ordinal - firstOrdinal);
    change.owners += sign;
    changes.set(firstOrdinal, change);
  }
  return [...changes.values()];
}

export function ownedIn({ firstOrdinal, owned }: UnitBlock): number[] {
  const bits = Array.from({ length: UNITS_IN_A_BLOCK }, (_, bit) => bit);
  return bits.filter((bit) => (owned >>> bit) & 1).map((bit) => firstOrdinal + bit);
}

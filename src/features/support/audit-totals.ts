import { sql } from "drizzle-orm";
import { list, select } from "../../platform/mysql/query.js";
import { limitNameOf } from "../sales/limits.js";
import type { Ask } from "../sales/storage/deadlines.js";
import { findDigestPast } from "../sales/storage/rows.js";
import { keys } from "../sales/storage/tables.js";
import { forEachShare, type Holding } from "./audit-snapshot.js";
import type { AuditProblem } from "./types.js";

const KEYS_AT_ONCE = 50_000;
const MAX_USERS_LISTED = 10;
/** The largest prime whose square is an exact number. */
const MODULUS = 94_906_249;
const GROUPS = 256;

type Visit = (total: Holding) => void;
type Balance = { itemId: number; userId?: string; recorded: number; reserved: number };

const TOTAL_COLUMNS = sql`item_id as itemId, lower(hex(digest)) as digest, units`;
const groupOf = ({ itemId, digest }: Holding): number => itemId * GROUPS + Number.parseInt(digest.slice(0, 2), 16);
const itemOf = (group: number): number => Math.floor(group / GROUPS);
const keyOf = ({ itemId, digest }: Holding): string => `${itemId} ${digest}`;

/**
 * Compares users' totals with their reservations without remembering every user. Each group of an item's users has a
 * checksum, to which reservations add and from which totals take. Only groups with a remainder are read user by user.
 */
export class TotalsAudit {
  private readonly checksums = new Map<number, number>();

  constructor(
    private readonly ask: Ask,
    private readonly itemIds: readonly number[],
  ) {}

  addReserved(share: Holding): void {
    this.count(share, 1);
  }

  /** By item id. */
  async findProblems(): Promise<Map<number, AuditProblem[]>> {
    await this.forEachTotal((total) => this.count(total, -1));
    const uneven = [...this.checksums].flatMap(([group, remainder]) => (remainder === 0 ? [] : group));
    uneven.sort((a, b) => a - b);
    // The first few of each item.
    const listed = uneven.filter((group, at) => itemOf(uneven[at - MAX_USERS_LISTED] ?? 0) !== itemOf(group));
    const problems = new Map<number, AuditProblem[]>();
    for (const { itemId, userId, recorded, reserved } of await this.balancesIn(new Set(listed))) {
      const found = problems.get(itemId) ?? [];
      if (recorded === reserved || found.length === MAX_USERS_LISTED) continue;
      // A total does not hold its user's id.
      const by = limitNameOf(userId ?? "");
      const user = userId === undefined ? "A user" : by === "user" ? `User "${userId}"` : `One ${by}`;
      const message = `${user} is counted with ${recorded} units, but has reservations for ${reserved}.`;
      problems.set(itemId, [...found, { check: "user_totals", message }]);
    }
    return problems;
  }

  private count(holding: Holding, sign: number): void {
    const weight = 1 + (Number.parseInt(holding.digest.slice(-12), 16) % (MODULUS - 1));
    const group = groupOf(holding);
    const sum = (this.checksums.get(group) ?? 0) + sign * (holding.units % MODULUS) * weight;
    this.checksums.set(group, sum % MODULUS);
  }

  private async balancesIn(groups: ReadonlySet<number>): Promise<Balance[]> {
    if (groups.size === 0) return [];
    const balances = new Map<string, Balance>();
    const enter = (side: "recorded" | "reserved") => (holding: Holding & { userId?: string }) => {
      if (!groups.has(groupOf(holding))) return;
      const balance = balances.get(keyOf(holding)) ?? { ...holding, recorded: 0, reserved: 0 };
      balance[side] += holding.units;
      balances.set(keyOf(holding), balance);
    };
    await forEachShare(this.ask, [...new Set([...groups].map(itemOf))], ({ holdings }) =>
      holdings.forEach(enter("reserved")),
    );
    await this.forEachTotal(enter("recorded"));
    return [...balances.values()];
  }

  /** Totals have no index by item, and one whose user has no reservation is found only by reading all keys. */
  private async forEachTotal(visit: Visit): Promise<void> {
    for (let after: Buffer = Buffer.alloc(0); ; ) {
      const rest = sql`${keys} as total where total.digest > ${after}`;
      const [last] = await this.ask(findDigestPast(after, KEYS_AT_ONCE));
      const upToLast = last && sql`and total.digest <= ${last}`;
      await this.ask(
        select(sql`select ${TOTAL_COLUMNS} from ${rest} ${upToLast} and item_id in (${list(this.itemIds)})`, visit),
      );
      if (!last) return;
      after = last;
    }
  }
}

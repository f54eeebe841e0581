import { sql } from "drizzle-orm";
import { list, select, valuesTable } from "../../platform/mysql/query.js";
import { limitNameOf } from "../sales/limits.js";
import type { Ask } from "../sales/storage/deadlines.js";
import { keys } from "../sales/storage/tables.js";
import { forEachShare, type Holding } from "./audit-snapshot.js";
import type { AuditProblem } from "./types.js";

const TOTALS_AT_ONCE = 10_000;
const MAX_LOOKUPS = 10_000;
const KEYS_IN_A_QUICK_SCAN = 50_000;
const MAX_USERS_LISTED = 10;
/** The largest prime whose square is an exact number. */
const MODULUS = 94_906_249;
const GROUPS = 256;

type Visit = (total: Holding) => void;
type Balance = { itemId: number; userId?: string; recorded: number; reserved: number };

const TOTAL_COLUMNS = sql`item_id as itemId, hex(digest) as digest, units`;
const groupOf = ({ itemId, digest }: Holding): number => itemId * GROUPS + Number.parseInt(digest.slice(0, 2), 16);
const itemOf = (group: number): number => Math.floor(group / GROUPS);
const keyOf = ({ itemId, digest }: Holding): string => `${itemId} ${digest}`;

/**
 * Compares users' totals with their reservations without remembering every user. Each group of an item's users has a
 * checksum, to which reservations add and from which totals take. Only groups with a remainder are read user by user.
 */
export class TotalsAudit {
  private readonly checksums = new Map<number, number>();
  /** The totals to look up. Null once they are too many. */
  private wanted: Map<string, Holding> | null = new Map();

  constructor(
    private readonly ask: Ask,
    private readonly itemIds: readonly number[],
  ) {}

  addReserved(share: Holding): void {
    this.count(share, 1);
    if (this.wanted && this.wanted.set(keyOf(share), share).size > MAX_LOOKUPS) this.wanted = null;
  }

  /**
   * By item id. Totals have no index by item, so one whose user has no reservation is found only by reading all keys.
   * A small audit in a large database is spared that, unless `isSuspect`.
   */
  async findProblems(isSuspect: boolean): Promise<Map<number, AuditProblem[]>> {
    if (isSuspect || (this.wanted && !(await this.areKeysMany()))) this.wanted = null;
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

  private async areKeysMany(): Promise<boolean> {
    const beyond = await this.ask(select(sql`select 1 from ${keys} limit 1 offset ${KEYS_IN_A_QUICK_SCAN}`, () => 1));
    return beyond.length > 0;
  }

  private forEachTotal(visit: Visit): Promise<void> {
    return this.wanted ? this.lookUp([...this.wanted.values()], visit) : this.scan(visit);
  }

  private async lookUp(wanted: readonly Holding[], visit: Visit): Promise<void> {
    if (wanted.length === 0) return;
    const given = valuesTable(wanted.map(({ digest, itemId }) => [Buffer.from(digest, "hex"), itemId]));
    const statement = sql`select ${TOTAL_COLUMNS} from ${given} as given (its_digest, its_item)
      straight_join ${keys} force index (primary) on digest = its_digest and item_id = its_item`;
    await this.ask(select(statement, visit));
  }

  private async scan(visit: Visit): Promise<void> {
    for (let rest = sql`true`; ; ) {
      const statement = sql`select ${TOTAL_COLUMNS} from ${keys} as total
        where item_id in (${list(this.itemIds)}) and (${rest}) order by total.digest, item_id limit ${TOTALS_AT_ONCE}`;
      const totals = await this.ask(select(statement, (total: Holding) => total));
      for (const total of totals) visit(total);
      const last = totals[TOTALS_AT_ONCE - 1];
      if (!last) return;
      const digest = Buffer.from(last.digest, "hex");
      rest = sql`digest > ${digest} or digest = ${digest} and item_id > ${last.itemId}`;
    }
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { PoolOptions } from "mysql2";
import { codeOf, messageOf } from "../../ledger/errors.js";
import { StoreFailure } from "../../ledger/failure.js";
import { withoutCaller } from "../without-caller.js";
import { Connections, MysqlServer, type Profile } from "./connections.js";
import { select, write } from "./query.js";
import { addressOf } from "./target.js";

const ASK_EVERY_MS = 250;
const ASK_TIMEOUT_MS = 1500;
const FOR_ASKING: Profile = { options: {}, configure: write(null) };

type MemberRow = { id: string; state: string; role: string; self: string; readOnly: number };

export const findMembers = select(
  `select member_id as id, member_state as state, member_role as role, @@server_uuid as self, @@read_only as readOnly
    from performance_schema.replication_group_members where member_state <> 'OFFLINE'`,
  (row: MemberRow) => row,
);

/** `primary` is null unless the member is in touch with most of a group that has exactly one. `size` is that group's. */
export type Opinion = { primary: string | null; isWritablePrimary: boolean; size: number; remark: string };

function opinionFrom(members: readonly MemberRow[]): Opinion {
  const none = (remark: string): Opinion => ({ primary: null, isWritablePrimary: false, size: members.length, remark });
  if (members.length === 0) return none("is in no replication group");
  const reached = members.filter(({ state }) => state === "ONLINE" || state === "RECOVERING");
  if (2 * reached.length <= members.length) return none("is cut off from most of its group");
  const [primary, another] = reached.filter(({ role }) => role === "PRIMARY");
  if (another)
    return none("is in a group with several primaries. Run SELECT group_replication_switch_to_single_primary_mode()");
  if (!primary) return none("knows of no primary");
  const isWritablePrimary = primary.id === primary.self && !primary.readOnly;
  return {
    primary: primary.id,
    isWritablePrimary,
    size: members.length,
    remark: isWritablePrimary ? "lacks its group's votes" : "is not the primary",
  };
}

/**
 * The position of the member that most of its group takes for the primary. One that has been frozen or cut off can take
 * itself for the primary a while longer, but nobody else does. Failing that, the `current` one stays until it says no.
 */
export function choosePrimary(opinions: readonly (Opinion | null)[], current: number | null): number | null {
  const votesFor = (id: string | null): number => opinions.filter((each) => each?.primary === id).length;
  const winner = opinions.findIndex((each) => each?.isWritablePrimary && 2 * votesFor(each.primary) > each.size);
  if (winner >= 0) return winner;
  return current !== null && opinions[current]?.isWritablePrimary !== false ? current : null;
}

const groups = new WeakMap<readonly PoolOptions[], Group>();

/** Follows the primary of a replication group, for as long as anybody listens. All pools on one address share it. */
export class Group {
  private current: number | null = null;
  private readonly opinions: (Opinion | null)[];
  private readonly remarks: string[];
  private readonly listeners = new Set<(former: number) => void>();
  private readonly stop = new AbortController();
  private readonly askers: Connections[];
  private readonly firstAnswers: Promise<unknown>;

  static of(members: readonly PoolOptions[]): Group {
    const group = groups.get(members) ?? withoutCaller(() => new Group(members));
    groups.set(members, group);
    return group;
  }

  private constructor(private readonly members: readonly PoolOptions[]) {
    [this.opinions, this.remarks] = [members.map(() => null), members.map(() => "")];
    this.askers = members.map((member) => new Connections(new MysqlServer(member), 1, FOR_ASKING));
    // The first to answer could be a primary that the others have replaced, so nobody is chosen before all have had their time.
    this.firstAnswers = Promise.all(members.map((_, at) => this.ask(at))).then(() => {
      this.choose();
      for (const at of members.keys()) void this.keepAsking(at);
    });
  }

  /** Its position among the members. */
  async findPrimary(): Promise<number> {
    await this.firstAnswers;
    if (this.current !== null) return this.current;
    throw new StoreFailure(
      "connection",
      `The MySQL URL lists several hosts, and none is the primary. ${this.remarks.join(" ")}`,
    );
  }

  /** Tells of each member that has stopped being the primary. Returns the function that ends the listening. */
  listen(onDeposed: (former: number) => void): () => Promise<void> {
    this.listeners.add(onDeposed);
    return async () => {
      if (!this.listeners.delete(onDeposed) || this.listeners.size > 0) return;
      groups.delete(this.members);
      this.stop.abort();
      for (const asker of this.askers) asker.interrupt(new StoreFailure("connection", "The pool is closed."));
      await Promise.all(this.askers.map((asker) => asker.close()));
    };
  }

  private async keepAsking(at: number): Promise<void> {
    const { signal } = this.stop;
    while (await sleep(ASK_EVERY_MS, true, { signal }).catch(() => false)) {
      await this.ask(at);
      this.choose();
    }
  }

  private async ask(at: number): Promise<void> {
    const server = `MySQL at ${addressOf(this.members[at] as PoolOptions)}`;
    try {
      const opinion = opinionFrom(
        await (this.askers[at] as Connections).lend(ASK_TIMEOUT_MS, (session) => session.one(findMembers)),
      );
      [this.opinions[at], this.remarks[at]] = [opinion, `${server} ${opinion.remark}.`];
    } catch (error) {
      const lacksGrant = codeOf(error) === "ER_TABLEACCESS_DENIED_ERROR";
      const grant = `${server} needs GRANT SELECT ON performance_schema.replication_group_members TO the user.`;
      [this.opinions[at], this.remarks[at]] = [null, lacksGrant ? grant : messageOf(error)];
    }
  }

  private choose(): void {
    const former = this.current;
    this.current = choosePrimary(this.opinions, former);
    if (former !== null && former !== this.current) for (const onDeposed of this.listeners) onDeposed(former);
  }
}

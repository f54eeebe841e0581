import type { Session } from "../../platform/mysql/session.js";
import { rollback } from "../../platform/mysql/transaction.js";
import type { GateTurn } from "./gate-turn.js";
import { TABLE_WAIT_MS } from "./lock-queries.js";

/** A try at the rows waits for a locked table in spite of its NOWAIT, and must leave time for the ordinary way. */
const LEAST_WAIT_MS = 2 * TABLE_WAIT_MS;
/** A try that fails costs MySQL two statements, so it pays only where locks are nearly always free. */
const LEAST_FREE_LOCKS = 16;

/**
 * Takes the row locks, or none if `waitLeftMs` is null. Any number of tries must be harmless.
 * A write cannot be told not to wait, so `beforeWrite` comes first, and may throw.
 */
export type Take<Held> = (
  session: Session,
  waitLeftMs: (() => number) | null,
  beforeWrite?: () => Promise<void>,
) => Promise<Held>;

/** Ends a try at the rows. The caller keeps its place among the gates' waiters, and waits there with no connection. */
export class NotThroughGates extends Error {}

/** Learns from a gateway's recent locks whether to ask for the gates and the rows in the same round trip. */
export class Shortcut {
  private freeInARow = 0;

  /** Two calls on the shortcut can each get one half, the gates or the rows. With no time to wait, both would fail. */
  isOpen(waitMs: number): boolean {
    return this.freeInARow >= LEAST_FREE_LOCKS && waitMs >= LEAST_WAIT_MS;
  }

  noteLock(wasFree: boolean): void {
    this.freeInARow = wasFree ? this.freeInARow + 1 : 0;
  }

  /**
   * Until it is through the gates it waits for no row, keeps none and trusts nothing that it has read, so it cannot
   * hold a connection or pass the waiters. Once through, it goes on as any holder of the gates.
   */
  async take<Held>(session: Session, turn: GateTurn, take: Take<Held>, waitLeftMs: () => number): Promise<Held> {
    const requireGates = async (): Promise<void> => {
      if (!(await session.idleUntil(turn.isThroughAtOnce()))) throw new NotThroughGates();
    };
    let askedAsHolder = false;
    const rowWaitMs = (): number => {
      askedAsHolder = turn.isThrough;
      return askedAsHolder ? waitLeftMs() : 0;
    };
    // MySQL is asked first, as the slower of the two.
    const taking = take(session, rowWaitMs, requireGates);
    void turn.ask();
    try {
      const held = await taking;
      if (!turn.isThrough) await requireGates();
      return held;
    } catch (error) {
      this.noteLock(false);
      if (askedAsHolder || session.broken || error instanceof NotThroughGates) throw error;
      await requireGates();
      await session.one(rollback);
      return take(session, waitLeftMs);
    }
  }
}

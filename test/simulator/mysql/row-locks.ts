import { StoreFailure } from "../../../src/ledger/failure.js";

/** `innodb_lock_wait_timeout`, as the pool sets it. */
const LONGEST_WAIT_MS = 1000;

/** One transaction's exclusive locks, for which it waits first come, first served. */
export class RowLocks {
  held = new Set();
  #wait = null;

  constructor(scheduler, onDeadlock) {
    Object.assign(this, { scheduler, onDeadlock });
  }

  tryTake(slot) {
    if (slot.holder) return slot.holder === this;
    slot.holder = this;
    this.held.add(slot);
    return true;
  }

  /** For a slot that `tryTake` was refused. */
  waitFor(slot, until) {
    const { scheduler } = this;
    return new Promise((resolve, reject) => {
      const timer = scheduler.at(Math.min(until, scheduler.now + LONGEST_WAIT_MS), () =>
        this.stopWaiting(new StoreFailure("lock_wait", "A row stayed locked.")),
      );
      this.#wait = { slot, resolve, reject, timer };
      slot.waiters.push(this);
      this.#lightestInCycle()?.onDeadlock();
    });
  }

  stopWaiting(failure) {
    if (!this.#wait) return;
    const { slot, resolve, reject, timer } = this.#wait;
    this.#wait = null;
    this.scheduler.cancel(timer);
    slot.waiters.splice(slot.waiters.indexOf(this), 1);
    if (failure) reject(failure);
    else resolve();
  }

  release(slot) {
    this.held.delete(slot);
    slot.holder = null;
    const [next] = slot.waiters;
    next?.tryTake(slot);
    next?.stopWaiting(null);
  }

  /** InnoDB rolls back the one that has done least. Each cycle is broken as it closes, so the walk ends. */
  #lightestInCycle() {
    let lightest = this;
    for (let other = this.#wait.slot.holder; other !== this; other = other.#wait.slot.holder) {
      if (!other.#wait) return null;
      if (other.held.size < lightest.held.size) lightest = other;
    }
    return lightest;
  }
}

import { EPOCH } from "./scheduler.js";

const hex = (number, digits) => number.toString(16).padStart(digits, "0");

/** One life of a gateway's process: its clock, its ids, and whether it runs at all. */
export class Process {
  isDead = false;
  frozenUntil = 0;
  skewMs = 0;
  isReplaced = false;
  /** Its own callers who have no answer yet. */
  callCount = 0;
  /** Each is told whether the process's sockets were closed, which they are not if its machine has vanished. */
  onDeath = new Set();
  /** What it sends in the instant of a kill or a freeze may have left already. */
  #canSendAt = -1;

  constructor(world, name) {
    const { scheduler, dice } = world;
    Object.assign(this, { world, name });
    // Each process counts from its own zero, so comparing two processes' clocks goes wrong here too.
    const origin = dice.whole(0, 1e6);
    this.clock = {
      now: () => origin + scheduler.now,
      date: () => {
        world.storm.mayStrike({ step: "clock", process: this });
        return EPOCH + Math.floor(scheduler.now + this.skewMs);
      },
      setTimer: (callback, inMs) => scheduler.after(Math.max(1, inMs), callback, this),
      clearTimer: (timer) => scheduler.cancel(timer),
      nextTurn: () => new Promise((resolve) => scheduler.after(0.01, resolve, this)),
    };
    const prefix = `${hex(dice.whole(0, 0xffff), 4)}${hex(++world.processCount, 4)}-0000-7000-8000-`;
    let idCount = 0;
    this.random = {
      newId: () => prefix + hex(++idCount, 12),
      newToken: () => dice.whole(0, 2 ** 24 - 1) * 2 ** 24 + dice.whole(0, 2 ** 24 - 1),
    };
  }

  get isRunning() {
    return !this.isDead && this.frozenUntil <= this.world.scheduler.now;
  }

  /** When something that it sends now leaves it. */
  get sendsAt() {
    const { now } = this.world.scheduler;
    if (this.#canSendAt === now) return now;
    return this.isDead ? Infinity : Math.max(now, this.frozenUntil);
  }

  kill({ afterSending, closesSockets }) {
    this.isDead = true;
    if (afterSending) this.#canSendAt = this.world.scheduler.now;
    this.world.scheduler.after(0, () => {
      for (const listener of [...this.onDeath]) listener(closesSockets);
    });
  }

  freeze(ms, { afterSending }) {
    const { now } = this.world.scheduler;
    this.frozenUntil = now + ms;
    if (afterSending) this.#canSendAt = now;
  }
}

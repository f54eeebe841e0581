/** The date at which every run starts, by the database's clock. */
export const EPOCH = Date.UTC(2030, 0, 1);

const isSooner = (a, b) => a.at < b.at || (a.at === b.at && a.order < b.order);
const settled = Promise.resolve();

/** Virtual time. It runs one event, lets every promise that the event has settled run on, and jumps to the next. */
export class Scheduler {
  now = 0;
  steps = 0;
  #heap = [];
  #made = 0;

  /** In whole milliseconds, as MySQL gives it. */
  get date() {
    return EPOCH + Math.floor(this.now);
  }

  /** An event of a process waits while that is frozen, and is dropped if it is dead. */
  at(time, callback, process = null) {
    const event = { at: Math.max(time, this.now), order: 0, callback, process };
    if (time < Infinity) this.#push(event);
    return event;
  }

  after(ms, callback, process = null) {
    return this.at(this.now + ms, callback, process);
  }

  cancel(event) {
    if (event) event.callback = null;
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs events until `work` settles, and gives its result. */
  run(work, maxSteps = Infinity) {
    return new Promise((resolve, reject) => {
      let isOver = false;
      work.then(resolve, reject).finally(() => {
        isOver = true;
      });
      // A tick that a promise has queued runs only once no promise is left, and costs far less than `setImmediate`.
      const queueStep = () => process.nextTick(step);
      const step = () => {
        if (isOver) return;
        try {
          if (++this.steps > maxSteps) throw new Error(`The run is still going after ${maxSteps} steps.`);
          this.#next()();
          settled.then(queueStep);
        } catch (error) {
          reject(error);
        }
      };
      settled.then(queueStep);
    });
  }

  #next() {
    while (this.#heap.length > 0) {
      const event = this.#pop();
      if (!event.callback || event.process?.isDead) continue;
      if (event.process?.frozenUntil > event.at) {
        event.at = event.process.frozenUntil;
        this.#push(event);
        continue;
      }
      this.now = event.at;
      return event.callback;
    }
    throw new Error("The run waits for something that no event will bring.");
  }

  #push(event) {
    const heap = this.#heap;
    event.order = this.#made++;
    let place = heap.length;
    for (; place > 0 && isSooner(event, heap[(place - 1) >> 1]); place = (place - 1) >> 1) {
      heap[place] = heap[(place - 1) >> 1];
    }
    heap[place] = event;
  }

  #pop() {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (last === first) return first;
    let place = 0;
    for (let child = 1; child < heap.length; child = 2 * place + 1) {
      if (child + 1 < heap.length && isSooner(heap[child + 1], heap[child])) child += 1;
      if (isSooner(last, heap[child])) break;
      heap[place] = heap[child];
      place = child;
    }
    heap[place] = last;
    return first;
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { History } from "./history.js";
import { OPERATIONS } from "./operations.js";
import { insertOrders, WRITER_ERROR } from "./stage.js";
import {
  describeStep,
  LAST_READ,
  labelOfGrant,
  labelOfOrder,
  labelOfToken,
  labelsIn,
  mapTexts,
  REHEARSAL,
} from "./steps.js";

export const WAYS = {
  "in a transaction": { isolationLevel: "read committed" },
  "in a repeatable-read transaction": { isolationLevel: "repeatable read" },
  "in a transaction that rolls back": { isolationLevel: "read committed", fails: true },
  "with a writer": {},
  "with a writer that throws": { fails: true },
};
/** After these, a write may or may not have happened. A loaded machine causes them. */
export const UNSURE = ["unavailable", "outcome_unknown"];
const ROLL_BACK = new Error("The caller rolls back.");
/** Long enough for a short deadline to pass, and for the jobs to see that. */
const WAIT_MS = 400;
const GRANT_WAIT_MS = 1000;
/** No name that a user gives has a control character, so one in an answer is a name of Stockgate's own. */
const INNER_NAME = /\\u00[01]/;

/** A few items, users and queues, under names that no other shop has. It plays steps, and keeps their answers. */
export class Shop {
  problems = [];
  waves = [];
  history = new History((rule, detail) => this.report(rule, detail));
  #labelled = new Map();
  #stepCount = 0;

  constructor(stage) {
    Object.assign(this, { stage, prefix: stage.newPrefix() });
    stage.shops.add(this);
  }

  close() {
    this.stage.shops.delete(this);
  }

  report(rule, detail) {
    this.problems.push({ rule, detail });
  }

  labelOf(id) {
    return [...this.#labelled].find(([, each]) => each === id)?.[0];
  }

  hear(event) {
    const text = JSON.stringify(event);
    if (INNER_NAME.test(text)) return this.report("events have only the names that were given", text);
    if (!text.includes(this.prefix)) return;
    if (text.includes(`${this.prefix}code-`)) this.report("no event has a secret code", text);
    if (text.includes(`${this.prefix}card-`)) this.report("no event has an identity", text);
    const local = this.#toLocal(event);
    const { queue, userId, reservationId } = local.data;
    if (event.type === "entry.granted" && reservationId) this.#labelled.set(labelOfGrant(queue, userId), reservationId);
    this.history.add(local);
  }

  /** Calls an operation as a step would, and answers in the shop's own names. */
  async ask(call, args, gateway = 0, ...options) {
    const path = call.split(".");
    const method = path.pop();
    const owner = path.reduce((object, key) => object[key], this.stage.gateways[gateway]);
    return this.#toLocal(await owner[method](...mapTexts(args, (text) => this.#toReal(text)), ...options));
  }

  async play(wave) {
    const labels = wave.flatMap(({ args }) => labelsIn(args));
    for (const giveUpAt = Date.now() + GRANT_WAIT_MS; this.#awaitsGrant(labels) && Date.now() < giveUpAt; ) {
      await sleep(50);
      await this.stage.catchUp();
    }
    this.history.eventsBeforeWave = this.history.events.length;
    // A shrunk list may have lost the step that made a label.
    const steps = wave.filter(({ args }) => labelsIn(args).every((label) => this.#labelled.has(label)));
    const played = await Promise.all(
      steps.map(({ call, args, gateway, via, number = ++this.#stepCount }) =>
        this.#playStep({ call, args, gateway, via, number }),
      ),
    );
    if (played.length > 0) this.waves.push(played);
    await this.stage.catchUp();
    return played;
  }

  #awaitsGrant(labels) {
    return [...this.history.entries.values()].some(({ queue, userId, state }) => {
      const label = labelOfGrant(queue, userId);
      return state === "waiting" && labels.includes(label) && !this.#labelled.has(label);
    });
  }

  async #playStep(step) {
    const { call, args, via } = step;
    if (call === "wait") return sleep(WAIT_MS, { ...step, outcome: null });
    if (call === "users.erase") this.history.usersBeingErased.add(args[0]);
    const id = this.#labelled.get(args[0]);
    try {
      const reply = await this.#send(step);
      const outcome = reply === null ? "null" : reply.ok === false ? (reply.code ?? "failed") : "ok";
      this.#learnFrom(step, reply);
      return { ...step, id, reply, outcome };
    } catch (error) {
      const outcome = error === ROLL_BACK || error.message === WRITER_ERROR ? "rolled back" : (error.code ?? "threw");
      const isExpected =
        (outcome === "rolled back" && WAYS[via]?.fails) ||
        ["busy", ...UNSURE, ...(via ? ["deadlock", "timeout"] : [])].includes(outcome) ||
        (outcome === "invalid_request" && OPERATIONS[call].invalid?.test(error.field));
      if (!isExpected) this.report(`${call} does not throw ${outcome}`, `${describeStep(step)}: ${error.message}`);
      return { ...step, id, reply: null, outcome };
    }
  }

  #send({ call, args, gateway, via, number }) {
    if (!via) return this.ask(call, args, gateway);
    const { isolationLevel, fails = false } = WAYS[via];
    const row = { shop: this.prefix, step: number, fails };
    if (!isolationLevel) return this.ask(call, args, gateway, { write: "saveOrders", data: row });
    const work = async (tx) => {
      const reply = await this.ask(call, args, gateway, { tx });
      if (reply.ok && !reply.replayed) await insertOrders(tx, [row]);
      if (fails) throw ROLL_BACK;
      return reply;
    };
    return this.stage.db.transaction(work, { isolationLevel });
  }

  #learnFrom(step, reply) {
    const { call, args } = step;
    if (INNER_NAME.test(JSON.stringify(reply)))
      this.report(`${call} answers only with the names that were given`, JSON.stringify(reply));
    const problem = reply?.problems?.find(({ check }) => check !== "exists");
    if (problem) this.report(`${call} passes`, `${args[0]}: ${problem.message}`);
    if (!reply?.ok) return;
    if (call === "reserve") this.#labelled.set(labelOfOrder(args[0].idempotencyKey), reply.reservation.id);
    if (call === "transfer") this.#labelled.set(labelOfOrder(args[1].idempotencyKey), reply.received.id);
    if (call === "rehearsals.begin") this.#labelled.set(REHEARSAL, reply.item.sku);
    if (call === "queues.join") this.#labelled.set(labelOfToken(args[0], args[1].userId), reply.entry.token);
  }

  #toReal(text) {
    if (text === LAST_READ) return this.stage.lastReadAt;
    if (text.startsWith("@")) return new Date(Date.now() + Number(text.slice(1))).toISOString();
    return text.startsWith("#") ? this.#labelled.get(text) : text.replace(/^\$/, this.prefix);
  }

  #toLocal(value) {
    return mapTexts(value, (text) => text.replaceAll(this.prefix, "$"));
  }
}

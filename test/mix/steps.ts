import { inspect } from "node:util";

// A step is plain data, `{ call, args, gateway, via }`, so that it can be played again in another shop. A wave is a
// list of steps that start together. Four kinds of text in `args` stand for values that differ from shop to shop:
//   "$mug"      a name, which gets the shop's prefix
//   "#order-7"  the id of the reservation, the token of the entry or the sku of the rehearsal that has this label
//   "@+200"     the time 200 ms after the call starts, or with "@-200" before it
//   "@read"     the time of the last event that has been read

export const labelOfGrant = (queue, userId) => `#hold of ${userId} in ${queue}`;
export const labelOfToken = (queue, userId) => `#token of ${userId} in ${queue}`;
export const labelOfOrder = (idempotencyKey) => `#${idempotencyKey}`;
export const inMs = (ms) => `@${ms < 0 ? "" : "+"}${ms}`;
export const REHEARSAL = "#last rehearsal";
export const LAST_READ = "@read";

export const mapTexts = (value, change) =>
  JSON.parse(JSON.stringify(value ?? null), (_, each) => (typeof each === "string" ? change(each) : each));

export const labelsIn = (args) => args.filter((arg) => typeof arg === "string" && arg.startsWith("#"));

export const inOneLine = (value) => inspect(value, { depth: null, breakLength: Infinity, compact: true });

export function describeStep({ call, args, gateway, via, outcome }) {
  const text = `${call}(${args.map(inOneLine).join(", ")})${via ? ` ${via}` : ""} on gateway ${gateway + 1}`;
  return outcome ? `${text} -> ${outcome}` : text;
}

export function describeFailure({ seed, shop, problem, waves }) {
  const lines = waves.flatMap((wave, at) =>
    wave.map((step, place) => `${(place === 0 ? `${at + 1}.` : "and").padStart(5)} ${describeStep(step)}`),
  );
  return [`Seed ${seed}, shop ${shop} broke the rule "${problem.rule}". ${problem.detail}`, ...lines]
    .join("\n")
    .replaceAll("$", "");
}

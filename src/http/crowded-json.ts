import { invalidRequest } from "../ledger/errors.js";
import { MAX_UNITS } from "../ledger/values.js";
import { BODY_BYTES } from "./large-bodies.js";

/** Room for the largest plan and the rest of its batch. */
const MAX_PARTS = MAX_UNITS + 100_000;
/** The parser makes a class for each sequence of field names that it meets, which costs far more than an object. */
const MAX_SHAPES = 200_000;

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,:[]{}');
const IN_LIST = -1;

const mix = (hash: number, value: number): number => Math.imul(hash ^ value, 16_777_619) & 0x3fff_ffff;

/**
 * Parsed, `{}` takes twenty times its bytes, so a body within its size limit could fill the heap before any rule saw
 * it. This counts without building anything, and leaves the syntax to the parser.
 */
export function refuseCrowdedJson(bytes: Buffer): void {
  if (bytes.length <= BODY_BYTES) return;
  /** For each open bracket, `IN_LIST` or a hash of the object's field names so far. */
  const outer: number[] = [];
  const shapes = new Set<number>();
  let [shape, lastText, entries, brackets] = [IN_LIST, 0, 0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (at++, lastText = 1; at < bytes.length && bytes[at] !== QUOTE; at++) {
        if (bytes[at] === BACKSLASH) at++;
        lastText = mix(lastText, bytes[at] ?? 0);
      }
    } else if (byte === COLON) {
      shape = mix(shape, lastText);
      if (shapes.add(shape).size > MAX_SHAPES) throw tooMany(MAX_SHAPES, "different fields");
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      outer.push(shape);
      shape = byte === OPEN_LIST ? IN_LIST : 1;
      if (++brackets > MAX_PARTS) throw tooMany(MAX_PARTS, "objects and lists");
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      shape = outer.pop() ?? IN_LIST;
    } else if (byte === COMMA && shape === IN_LIST) {
      if (++entries >= MAX_PARTS) throw tooMany(MAX_PARTS, "entries in its lists");
    }
  }
}

function tooMany(most: number, what: string): Error {
  return invalidRequest("body", `must have at most ${most.toLocaleString("en-US")} ${what}`);
}

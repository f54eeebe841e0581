import { createDecipheriv, createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { seal, unseal } from "../../src/engine/owners/seal.js";

const SECRET = Buffer.alloc(32, "secret");
const PER_KEY = 2 ** 24;
const [ONE, OTHER] = ["a", "b"].map((digit) => digit.repeat(24));

/** Whether AES-GCM opens the message with the key for that turn of that sender. */
function opensWith(bytes, from, turn) {
  const name = Buffer.from(from + turn.toString(16).padStart(6, "0"), "hex");
  const decipher = createDecipheriv(
    "aes-256-gcm",
    createHmac("sha256", SECRET).update(name).digest(),
    bytes.subarray(6, 18),
  );
  decipher.setAAD(Buffer.from("all")).setAuthTag(bytes.subarray(-16)).update(bytes.subarray(18, -16));
  try {
    return decipher.final().length === 0;
  } catch {
    return false;
  }
}

test.each([
  [ONE, PER_KEY - 1, [true, false, false]],
  [ONE, PER_KEY, [false, true, false]],
  [OTHER, 1, [false, false, true]],
])("each sender has its own key, and a new one after 2^24 messages (%#)", (from, serial, expected) => {
  const envelope = { from, serial, text: "hello" };
  const bytes = seal(SECRET, "all", envelope);
  expect([opensWith(bytes, ONE, 0), opensWith(bytes, ONE, 1), opensWith(bytes, OTHER, 0)]).toEqual(expected);
  expect([unseal(SECRET, "all", bytes), unseal(SECRET, OTHER, bytes)]).toEqual([envelope, null]);
});

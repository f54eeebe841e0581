import { expect, test } from "vitest";
import { homeShard } from "../../src/ledger/routing.js";

// Pinned, because processes of different releases must agree. The hashes are CRC-32 values from another implementation.
test.each([
  ["0", 16, 0],
  ["42", 16, 10],
  ["9007199254740993", 16, 1],
  ["9".repeat(128), 9, 0],
  ["042", 251, 0xa8d79ef5 % 251],
  ["-42", 251, 0xbc29aed6 % 251],
  ["alice", 251, 0x278ebc47 % 251],
  ["买家", 251, 0x811d495d % 251],
])("user %s of %i shards is at home on %i", (userId, shards, expected) => {
  expect(homeShard(userId, shards)).toBe(expected);
});

import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { listenSettings, UsageError } from "../../src/cli/settings.js";
import { CALLS } from "../../src/client/calls.js";
import { refuseCrowdedJson } from "../../src/http/crowded-json.js";
import { ROLES } from "../../src/platform/operations/roles.js";
import { serveGateway } from "../support/service.js";
import { useWorld } from "../support/world.js";

const world = useWorld();
const seed = Number(process.env.FUZZ_SEED ?? 1);
const runs = (numRuns) => ({ seed, numRuns: Number(process.env.FUZZ_RUNS ?? numRuns) });
const anyText = fc.string({ unit: "binary", maxLength: 6 });
const mostly = (usual, odd) => fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: odd, weight: 1 });

test("a list of keys is read whole, or refused in a line that shows no key", () => {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ["HOST", "PORT", "STOCKGATE_API_KEY", "STOCKGATE_ADMIN_KEY"]) vi.stubEnv(name, "");
  const noise = fc.oneof(fc.constantFrom("", " ", ":", ",", "\n", ";", '"', "__proto__"), anyText);
  const key = fc.string({ maxLength: 8 }).map((end) => `s3cret-s3cret-${end}`);
  const parts = [fc.constantFrom("web", "ops"), fc.constantFrom(...ROLES), key].map((part) =>
    mostly(part, fc.oneof(noise, key)),
  );
  const entry = fc.tuple(...parts).map((each) => each.join(":"));
  const seen = new Set();
  const property = fc.property(fc.array(entry, { maxLength: 3 }), mostly(fc.constant(","), noise), (entries, gap) => {
    vi.stubEnv("STOCKGATE_KEYS", entries.join(gap));
    let keys = [];
    try {
      ({ keys } = listenSettings({ needsKeys: true }));
    } catch (error) {
      seen.add("refused");
      expect(error).toBeInstanceOf(UsageError);
      expect(error.message).toMatch(/^.*STOCKGATE_KEYS.*$/);
      return void expect(error.message).not.toContain("s3cret");
    }
    seen.add("read");
    const given = process.env.STOCKGATE_KEYS.split(",").map((each) => each.trim());
    expect(keys.map(({ name, role, key }) => `${name}:${role}:${key}`)).toEqual(given.filter(Boolean));
    for (const { key } of keys) expect(key).toMatch(/^[!-~]{16,}$/);
    expect(new Set(keys.map(({ key }) => key)).size).toBe(Math.max(1, keys.length));
  });
  fc.assert(property, runs(1000));
  expect(seen.size).toBe(2);
});

test("each call of a batch gets one answer, or the batch a refusal, and nothing is a fault of the service", async () => {
  const { app, log } = await serveGateway(world.gateway);
  const sku = await world.item(1000);
  const scalar = fc.oneof(fc.constantFrom(sku, 0, 1, -1, 1e21, null, true, "2030-01-01T00:00:00Z", "\ud800"), anyText);
  const field = fc.constantFrom(
    ..."sku stock units id lines quantity userId idempotencyKey delta limit after name skus tx toString __proto__".split(
      " ",
    ),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(field, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const args = fc.array(value, { maxLength: 3 });
  const call = mostly(fc.record({ call: fc.constantFrom(...Object.keys(CALLS)), args }), value);
  const damage = mostly(fc.constant(null), fc.tuple(fc.nat(), fc.uint8Array({ maxLength: 2 })));
  const seen = new Set();
  const property = fc.asyncProperty(fc.array(call, { maxLength: 30, size: "max" }), damage, async (calls, cut) => {
    const payload = Buffer.from(JSON.stringify({ calls }));
    if (cut) Buffer.from(cut[1]).copy(payload, cut[0] % payload.length);
    const headers = { "content-type": "application/json" };
    const reply = await app.inject({ method: "POST", url: "/v1/batch", headers, payload });
    if (reply.statusCode !== 200) {
      seen.add("refused whole");
      return void expect(reply.json()).toMatchObject({ status: 400, field: expect.any(String) });
    }
    const answers = reply.body
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(answers.map(({ index }) => index).sort((a, b) => a - b)).toEqual([...JSON.parse(payload).calls.keys()]);
    for (const answer of answers) {
      seen.add("result" in answer ? "answered" : "refused");
      if ("result" in answer || ["busy", "cursor_expired"].includes(answer.error.code)) continue;
      expect(answer.error, log.at(-2)).toMatchObject({ code: "invalid_request", field: expect.any(String) });
    }
  });
  await fc.assert(property, runs(100));
  expect(seen.size).toBe(3);
});

test("brackets and commas in a large body's text do not count as its parts", () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\,[]{}é'), maxLength: 6 });
  const property = fc.property(text, text, (before, after) => {
    const texts = [before, `${after}${"[,".repeat(600_001)}`];
    expect(() => refuseCrowdedJson(Buffer.from(JSON.stringify(texts)))).not.toThrow();
    const crowded = `[${JSON.stringify(before)},${"0,".repeat(600_000)}0]`;
    expect(() => refuseCrowdedJson(Buffer.from(crowded))).toThrow("at most 600,000 entries");
  });
  fc.assert(property, runs(10));
});

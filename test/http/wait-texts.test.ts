import { expect, test } from "vitest";
import { SITUATIONS } from "../../src/features/queues/types.js";
import { chooseLanguage, LANGUAGES } from "../../src/http/pages/wait/languages.js";
import { textsOf } from "../../src/http/pages/wait/texts.js";

const TIME = "2030-01-15T12:00:00Z";
const ROOM = { queue: "tour", title: null, grants: "turn", absentAfterMs: 15_000 };
const ENTRY = { ...ROOM, state: "waiting", position: 12_000, estimatedWaitMs: null };
const textsIn = (locale, more) => textsOf({ ...ENTRY, ...more }, chooseLanguage(locale).words, locale);

test.each([...LANGUAGES.keys()])(
  "in %s every situation has words of its own, and those with a time give it",
  (locale) => {
    const all = SITUATIONS.map((situation) =>
      textsIn(locale, { situation, drawAt: TIME, opensAt: TIME, grantedUntil: TIME }),
    );
    expect(all.filter(({ heading, why }) => !heading || !why)).toEqual([]);
    expect(new Set(all.map(({ heading, why }) => heading + why)).size).toBe(SITUATIONS.length);
    expect(SITUATIONS.filter((_, index) => /1[56].*\d:\d\d/.test(all[index].when))).toEqual([
      "draw",
      "not_open",
      "turn",
      "hold",
    ]);
    const { ahead, estimate } = textsIn(locale, { situation: "others_ahead", estimatedWaitMs: 1_310_000 });
    expect([ahead, estimate]).toEqual([
      expect.stringContaining((11_999).toLocaleString(locale)),
      expect.stringContaining("20"),
    ]);
  },
);

test("a place is shown and promised only while it can lead somewhere", () => {
  for (const situation of ["closed", "cancelled"])
    expect(textsIn("en", { situation })).toMatchObject({ position: "", advice: "" });
  expect(textsIn("en", { situation: "stopped" })).toMatchObject({ position: "12,000", estimate: "" });
  expect(textsIn("en", { situation: "paused", state: "granted", position: null }).advice).toContain("keep your place");
  expect(textsIn("en", { situation: "sold_out", state: "lapsed", position: null }).advice).toBe("");
  for (const situation of ["next_queue", "queue_ended"])
    expect(textsIn("en", { situation, state: "granted", position: null }).advice).toBe("");
  expect(textsIn("en", { situation: "next", absentAfterMs: 0 }).advice).toContain("you lose your place");
  expect(textsIn("en", { situation: "not_drawn", reason: "sold_out", position: 1 })).toMatchObject({
    ahead: "Nobody is ahead of you.",
    estimate: "You keep your place, in case something is returned.",
  });
});

test.each([
  [null, undefined, "en"],
  [null, "it-IT,it;q=0.9, fr-CH;q=0.8,en;q=0.7", "fr-CH"],
  [null, "zh-Hans-CN", "zh-CN"],
  ["es-419", "de", "es-419"],
  ["it", "DE", "de"],
  [null, 'de-"><script>,*', "de"],
  [null, "constructor,den", "en"],
])("the queue's %s and the browser's %s give %s", (ofQueue, header, locale) => {
  expect(chooseLanguage(ofQueue, header).locale).toBe(locale);
});

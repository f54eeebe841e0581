import fc from "fast-check";
import { expect, test } from "vitest";
import { Bitmap } from "../../../src/features/seats/bitmap.js";
import { chooseUnits, noHints } from "../../../src/features/seats/choose.js";
import { Plan } from "../../../src/features/seats/plan.js";

const seat = fc.record({
  section: fc.constantFrom("L", "R"),
  row: fc.constantFrom("A", "B"),
  place: fc.nat(8),
  rank: fc.nat(9),
  accessible: fc.nat(7).map((roll) => roll === 0),
  isFree: fc.nat(4).map((roll) => roll > 0),
});
const seats = fc.uniqueArray(seat, {
  selector: ({ section, row, place }) => `${section}${row}${place}`,
  minLength: 1,
  size: "large",
  maxLength: 32,
});
const wish = fc.record({
  quantity: fc.integer({ min: 1, max: 6 }),
  together: fc.boolean(),
  sections: fc.constantFrom(null, null, ["L"]),
  accessible: fc.boolean(),
});

/** Every group of seats side by side, found without any of the product's ideas. */
function bruteForce(all, { sections, accessible }) {
  const open = all.filter(
    (each) => each.isFree && (accessible || !each.accessible) && (sections?.includes(each.section) ?? true),
  );
  const beside = (from, step) =>
    open.find(({ section, row, place }) => section === from.section && row === from.row && place === from.place + step);
  const groupsOf = (size) =>
    open
      .map((first) => Array.from({ length: size }, (_, step) => beside(first, step)))
      .filter((group) => group.every(Boolean) && (!accessible || group.some((each) => each.accessible)));
  const strands = (group) =>
    [
      [group[0], -1],
      [group.at(-1), 1],
    ].some(([end, way]) => beside(end, way) && !beside(end, 2 * way));
  const scoreOf = (group) => Number(strands(group)) * 1000 + group.reduce((sum, { rank }) => sum + rank, 0);
  const runs = open
    .filter((each) => !beside(each, -1))
    .map((first) => [...Array(10).keys()].map((step) => beside(first, step)))
    .map((run) => run.slice(0, run.indexOf(undefined)))
    .sort((a, b) => b.length - a.length);
  // A party that is split starts with the longest run that it may have whole.
  const first = runs.find((run) => !accessible || run.some((each) => each.accessible));
  const runLengths = first ? [first, ...runs.filter((run) => run !== first)].map(({ length }) => length) : [];
  return { open: first ? open : [], beside, groupsOf, scoreOf, runLengths };
}

test("each party of a round gets what a search of every group would give it", () => {
  const seen = new Set();
  const property = fc.property(seats, fc.array(wish, { minLength: 1, maxLength: 5 }), (given, wishes) => {
    const all = given.map((each, ordinal) => ({ ...each, id: `${ordinal}` }));
    const [plan, free, hints] = [new Plan(all), new Bitmap(), noHints()];
    for (const [ordinal, { isFree }] of all.entries()) free.set(ordinal, isFree);
    for (const wish of wishes) {
      const { open, beside, groupsOf, scoreOf, runLengths } = bruteForce(all, wish);
      const [groups, choice] = [groupsOf(wish.quantity), chooseUnits(plan, free, wish, hints)];
      const kind = groups.length > 0 ? "together" : wish.together || open.length < wish.quantity ? "refused" : "split";
      seen.add(kind);
      if (kind === "refused") {
        expect(choice).toEqual({ largest: wish.together ? (runLengths[0] ?? 0) : open.length });
        continue;
      }
      const chosen = choice.map((ordinal) => all[ordinal]);
      if (wish.accessible) expect(chosen.some((each) => each.accessible)).toBe(true);
      if (kind === "together") {
        expect(groups).toContainEqual(chosen);
        expect(scoreOf(chosen)).toBe(Math.min(...groups.map(scoreOf)));
      } else {
        const fewest =
          1 + runLengths.findIndex((_, at) => runLengths.slice(0, at + 1).reduce((a, b) => a + b) >= wish.quantity);
        expect(chosen.filter((each) => open.includes(each))).toHaveLength(wish.quantity);
        expect(chosen.filter((each) => !chosen.includes(beside(each, -1)))).toHaveLength(fewest);
      }
      for (const ordinal of choice) {
        free.set(ordinal, false);
        all[ordinal].isFree = false;
      }
    }
  });
  fc.assert(property, { numRuns: 1500 });
  expect(seen.size).toBe(3);
});

test("a plan gives back the units that it was made of", () => {
  const unit = fc.record({
    id: fc.string({ minLength: 1, unit: "grapheme" }),
    section: fc.constantFrom(null, "L", "A"),
    row: fc.constantFrom(null, "A"),
    place: fc.option(fc.nat()),
    rank: fc.double({ noNaN: true }),
    accessible: fc.boolean(),
  });
  const property = fc.property(fc.uniqueArray(unit, { selector: ({ id }) => id }), (units) => {
    const plan = new Plan(units);
    expect(plan.toUnits()).toEqual(units);
    expect(units.map(({ id }) => plan.ordinalOf(id))).toEqual([...units.keys()]);
  });
  fc.assert(property);
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { placeSeats } from "../../src/cli/files/units/place-seats.js";
import { readUnitFile } from "../../src/cli/files/units/read-units.js";
import { toUnits } from "../../src/features/seats/new-units.js";
import { Plan } from "../../src/features/seats/plan.js";
import { saved } from "../support/files.js";
import { times } from "../support/world.js";

const read = async (content, flags = {}) => readUnitFile(await saved(content), flags);

/** The seats that the gateway would take for neighbours, with the best run first. */
async function runsOf(content, flags?) {
  const { units, errors } = await read(content, flags);
  expect(errors).toEqual([]);
  const inputs = units.map(({ unit }) => unit);
  return new Plan(toUnits(inputs, 0)).strips.map(({ ordinals }) => ordinals.map((at) => inputs[at].id).join(" "));
}

const rowOf = (seats, column = "seat") =>
  `sku,id,row,${column}\n${seats.replace(/(\S+) ?/g, (_, seat) => `s,${seat},A,${seat}\n`)}`;

describe("seat numbers", () => {
  test.each([
    ["1 2 3 5 6", undefined, ["1 2 3", "5 6"]],
    ["4 3 2 1", undefined, ["1 2 3 4"]],
    ["1 10 11 2 3", undefined, ["1 2 3", "10 11"]],
    ["13 12B 12 12a 11", undefined, ["11 12 12a 12B 13"]],
    ["11 12a 12b 13", undefined, ["11 12a 12b 13"]],
    ["A9 A10 A-11", undefined, ["A9 A10 A-11"]],
    ["12 12a 14", "consecutive", ["12 12a", "14"]],
    ["5 3 1 2 4 6", "odd-even", ["5 3 1", "2 4 6"]],
    ["1 2 3 4 4a 6 7", "odd-even", ["3 1", "2 4 4a 6", "7"]],
    ["1 3 5", "consecutive", ["1", "3", "5"]],
  ])("%s, numbered %s", async (seats, numbering, runs) => {
    expect(await runsOf(rowOf(seats), { numbering })).toEqual(runs);
  });

  test("the title place reads the same", async () => {
    expect(await runsOf(rowOf("12 12a 13", "place"))).toEqual(["12 12a 13"]);
  });

  test("a place beside the number decides", async () => {
    expect(await runsOf("sku,seat,place\ns,3,1\ns,1,2\ns,2,3\ns,4,4")).toEqual(["3 1 2 4"]);
  });

  test("rows of one name in two sections are two rows, and the first listed is the best", async () => {
    const file = "SKU;Section;Row;Seat number\ns;L;9;1\ns;R;9;2\ns;L;1;1\ns;L;9;2,0";
    expect(await runsOf(file)).toEqual(["L-9-1 L-9-2", "R-9-2", "L-1-1"]);
  });

  test("spaces and accents that look alike are alike", async () => {
    expect(await runsOf("sku,id,section,seat\ns,a,Côté A,1\ns,b,Co\u0302té\u00a0A,2")).toEqual(["a b"]);
  });

  test("a seat of another item keeps its place in the row, and two nights may have the same seats", async () => {
    const placesOf = async (file) => (await read(file)).units.map(({ unit }) => unit.place);
    expect(await placesOf("sku,seat\na,12\nb,12a\na,13")).toEqual([12, 13, 14]);
    expect(await read("sku,seat\nfri,1\nfri,2\nsat,1\nsat,2")).toMatchObject({ errors: [] });
  });
});

test.each([
  [rowOf("5 3 1 2 4 6"), 2, "seat", /--numbering odd-even/],
  [rowOf("3 1 2 4", "place"), 2, "place", /--numbering odd-even/],
  [rowOf("2 4 6"), 2, "seat", /by twos/],
  [rowOf("12 12a 14"), 2, "seat", /12a may stand for 13/],
  [rowOf("1 C"), 3, "seat", /Give a place/],
  ["sku,id,row\ns,a,A", 2, "place", /neighbours are unknown/],
  ["sku,row,seat\ns,A,1\ns,A,1", 3, "seat", /Row 2 is the same seat.*section column/],
  ["sku,id,section,seat\ns,A1,L,1\ns,A1,R,1", 3, "id", /Row 2 has the same id, in another section.*--ignore id/],
  ["sku,row,seat\ns,A,1\ns,,2", 3, "row", /merged/],
  ["sku,row,seat\ns,A,", 2, "seat", /empty/],
  ["sku,id,seat,place\ns,a,1,1\ns,b,2,", 3, "place", /other seats of this row have a place/],
  ["sku,id,row,x,y\ns,a,A,0,0\ns,b,A,1,0\ns,c,A,1,0", 4, "x", /Row 3 is at the same position/],
  ["sku,seat,x,y\ns,1,,0\ns,2,30,0", 2, "x", /lacks x or y/],
  ["sku,seat\nstalls,1\nStalls,2", 3, "sku", /Spell them alike/],
  ["sku,row,seat\nstalls.,A,1\nstalls,A,2\nstalls,A,3", 3, "sku", /"stalls" is "stalls\." in an earlier row/],
  ["sku,section,seat\ns,Upper circle,1\ns,Upper-Circle\u200b,2", 3, "section", /Spell them alike/],
  [
    `sku,row,seat,x,y\n${times(8, (at) => `t,T1,${at + 1},${(at % 2) * 70},${(at >> 1) * 30}\n`).join("")}`,
    2,
    "x",
    /form no line/,
  ],
  ['sku,section,seat\ns,"a\nb",1', 2, "section", /control character/],
  ["sku,id,x\ns,a,left", 2, "x", /not a number/],
  ["sku,id\n", undefined, undefined, /no units/],
  ["id,row,seat\na,A,1", undefined, undefined, /--sku names the item/],
])("%j is refused at row %s, column %s", async (content, row, column, message) => {
  expect((await read(content)).errors).toEqual([{ row, column, message: expect.stringMatching(message) }]);
});

describe("a pretix plan", () => {
  const seat = (id, x, y = 0) => ({ seat_guid: `${id}`, seat_number: `${id}`, category: "Stalls", position: { x, y } });
  const planOf = (...rows) =>
    JSON.stringify({
      zones: [{ name: "Floor", position: { x: 100, y: 5 }, rows: rows.map((row) => ({ row_number: "1", ...row })) }],
    });
  const turn = (at, step) => seat(at, 100 * Math.cos(at * step), 100 * Math.sin(at * step));

  test("positions add up, and a category is an item", async () => {
    const { units } = await read(`\ufeff${planOf({ position: { x: 10, y: 20 }, seats: [seat("g", 1, 2)] })}`);
    expect(units).toMatchObject([{ sku: "Stalls", unit: { id: "g", section: "Floor", row: "1", x: 111, y: 27 } }]);
  });

  test.each([
    ["odd and even across an aisle", [[seat(1, 30), seat(2, 120), seat(3, 0), seat(4, 150)]], ["3 1", "2 4"]],
    ["no seat 13", [[seat(12, 0), seat(14, 30), seat(15, 60)]], ["12 14 15"]],
    ["a row that runs upwards", [[seat(1, 0, 60), seat("1a", 0, 30), seat(2, 0, 0)]], ["1 1a 2"]],
    ["a round table", [[0, 1, 2, 3, 4, 5].map((at) => turn(at, Math.PI / 3))], ["0 1 2 3 4 5"]],
    ["a curve, out of order", [[2, 0, 3, 1].map((at) => turn(at, 0.4))], ["3 2 1 0"]],
    [
      "two blocks with one row name",
      [
        [seat(1, 0), seat(2, 30)],
        [seat(3, 0, 300), seat(4, 30, 300)],
      ],
      ["1 2", "3 4"],
    ],
    ["no real positions", [[seat(2, 0), seat(1, 0), seat(4, 0)]], ["1 2", "4"]],
  ])("%s", async (_, rows, runs) => {
    expect(await runsOf(planOf(...rows.map((seats) => ({ seats }))))).toEqual(runs);
  });

  test("two seats alone in a row are judged by the other rows", async () => {
    const pair = { row_number: "2", seats: [seat(8, 0, 40), seat(9, 90, 40)] };
    expect(await runsOf(planOf({ seats: [seat(1, 0), seat(2, 30), seat(3, 60)] }, pair))).toEqual(["1 2 3", "8", "9"]);
  });

  test.each([
    [planOf({ seats: [{ ...seat(1, 0), category: "" }] }), "zones[0].rows[0].seats[0]", /no category/],
    [planOf({ seats: [seat(1, "a")] }), "zones[0].rows[0].seats[0].position.x", /must be a number/],
    [planOf({ seats: [seat(1, 0), { ...seat(1, 9), category: "b" }] }), "zones[0].rows[0].seats[1]", /same id/],
    ['{"name": "hall"}', "zones", /pretix seating plan/],
    ['{"zones": [\n{"rows" 1', undefined, /not valid JSON at line 2/],
  ])("%s is refused", async (content, path, message) => {
    const { errors } = await read(content);
    expect(errors.map((error) => [error.path, error.message])).toEqual([[path, expect.stringMatching(message)]]);
  });
});

test.each([
  ["X-SECRET,Y-SECRET\nZ-SECRET,W-SECRET", {}],
  ["code\nSECRET\nSECRET", {}],
  ["code\nA,SECRET", {}],
  ["code,SECRET\nA,B", {}],
  ["code,rank\nA,SECRET", {}],
  [Buffer.from("code\nSECRET\xff", "latin1"), { secret: false }],
  [`${"SECRET".repeat(30)}\n`, { header: false }],
  ["Code\nSECRET", { header: false }],
  ['{"a": SECRET}', {}],
])("no error about %j shows a code", async (content, flags) => {
  const { errors } = await read(content, { sku: "voucher", secret: true, ...flags });
  expect(errors).not.toEqual([]);
  expect(JSON.stringify(errors)).not.toContain("SECRET");
});

describe("rows that are no units", () => {
  const codes = { sku: "v", secret: true };
  const list = { ...codes, header: false };

  test.each([
    ["code\nK1\n\ufeffCode\nK2", codes, [3], "a title"],
    ["Gift card codes\n\nK1\nCode\nK2", list, [1, 4], "a title"],
    ["sku,id\ns,a\nsku,id\ns,b", {}, [3], "a title"],
    [
      '# Vouchers 1..3 of batch 4\n# Length 11\n# Alphabet 2345678abcdef\n#\n" a7Kp2mQx9Lr"',
      list,
      [1, 2, 3, 4],
      "a comment",
    ],
    ["code\n// first batch\nK1\n-----\nK2", codes, [2, 4], "a comment"],
    ["Generated on 2030-01-01\nK1\nK2\nBatch: 4", list, [1, 4], "a note"],
    ["K1\nCafe\u0301 ole\u0301", list, [2], "a note"],
    ["K1\nK2;\nK3", list, [2], "part of an id"],
    ["K1\nK2\nTotal: 2", list, [3], "a total"],
    ["sku,row,seat\ns,A,1\ns,A,2\nTotal,,3", {}, [4], "a total"],
  ])("%j is refused", async (file, flags, rows, cause) => {
    const { errors } = await read(file, flags);
    expect(errors).toEqual(rows.map((row) => ({ row, message: expect.stringContaining(cause) })));
  });

  test.each(["#A7\n--x9\nAB12 CD34\n# 12", "K1,,\nK2,,", "correct horse\nbattery staple"])(
    "%j is a list of codes",
    async (file) => {
      expect(await read(file, list)).toMatchObject({ errors: [], units: { length: file.split("\n").length } });
    },
  );

  test("codes that only resemble one are read", async () => {
    expect(await read("TOTAL-20\nTOTAL20\nX7-KEY\nCODE1", list)).toMatchObject({ errors: [], units: { length: 4 } });
  });
});

test("a row in two spellings is refused, unless its seat numbers show two rows", async () => {
  const { errors } = await read("sku,row,seat\ns,A,1\ns,a,2\ns,A,3");
  expect(errors).toEqual([{ row: 3, column: "row", message: expect.stringContaining("Spell them alike") }]);
  expect(await runsOf("sku,row,seat\ns,A,1\ns,A,2\ns,a,1\ns,a,2")).toEqual(["A-1 A-2", "a-1 a-2"]);
});

test("names that differ in a number or a sign are different names", async () => {
  expect((await read("sku,section,seat\nvip,1-2,1\nvip+,12,1\nvip,A,1\nvip,Å,1")).errors).toEqual([]);
});

test("at a table with two benches, seats that count as together are side by side or face to face", () => {
  const size = fc.integer({ min: 30, max: 120 });
  const listings = fc.integer({ min: 2, max: 6 }).chain((length) => {
    const all = times(2 * length, (at) => at);
    const byBench = all.toSorted((a, b) => (a % 2) - (b % 2));
    return fc.oneof(fc.constantFrom(all, byBench), fc.shuffledSubarray(all, { minLength: all.length }));
  });
  const property = fc.property(size, size, listings, (across, along, seats) => {
    const units = seats.map((at) => ({ id: `${at}`, row: "T", x: (at % 2) * across, y: (at >> 1) * along }));
    const [error] = placeSeats(
      units.map((unit) => ({ sku: "tent", unit, where: {} })),
      undefined,
    );
    if (error) return void expect(error.message).toMatch(/form no line/);
    for (const { ordinals } of new Plan(toUnits(units, 0)).strips) {
      const run = ordinals.map((ordinal) => seats[ordinal]);
      expect(run.slice(1).filter((seat, at) => Math.abs(seat - run[at]) !== 2 && seat >> 1 !== run[at] >> 1)).toEqual(
        [],
      );
    }
  });
  fc.assert(property, { seed: 24, numRuns: 2000 });
});

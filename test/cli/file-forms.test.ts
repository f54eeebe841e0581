import { zipSync } from "fflate";
import { describe, expect, test } from "vitest";
import { readItems } from "../../src/cli/files/read-items.js";
import { readUnitFile } from "../../src/cli/files/units/read-units.js";
import { saved } from "../support/files.js";

const messagesOf = (errors) => errors.map(({ message }) => message).join("\n");
async function items(content, flags = {}) {
  const { rows, errors, repeats } = await readItems(await saved(content), flags);
  return messagesOf([...errors, ...repeats]) || rows.map(({ input }) => `${input.sku} ${input.stock}`);
}
async function units(content, flags = {}) {
  const { units: found, errors } = await readUnitFile(await saved(content), flags);
  return messagesOf(errors) || found.map(({ unit }) => unit);
}
const ids = (...list) => list.map((id) => ({ id }));

describe("workbooks", () => {
  /** A cell is text, a number, or `{ xml }` with all that follows its address. */
  const cellOf = (value) =>
    value.xml ?? (typeof value === "number" ? `><v>${value}</v>` : ` t="inlineStr"><is><t>${value}</t></is>`);
  const sheetOf = (rows) =>
    rows
      .map(
        (row, at) =>
          `<row r="${at + 1}">${row.map((cell, column) => `<c r="${"ABCD"[column]}${at + 1}"${cellOf(cell)}</c>`).join("")}</row>`,
      )
      .join("");
  /** Style 0 is the general one, and each of `formats` has the next. */
  function workbook(sheets, formats = []) {
    const each = (write) => Object.keys(sheets).map(write).join("");
    const type = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    const parts = {
      "xl/workbook.xml": `<workbook xmlns:r="${type}"><sheets>${each((name) => `<sheet name="${name}" r:id="${name}"/>`)}</sheets></workbook>`,
      "xl/_rels/workbook.xml.rels": `<Relationships>${each((name) => `<Relationship Id="${name}" Type="${type}/worksheet" Target="worksheets/${name}.xml"/>`)}</Relationships>`,
    };
    const codes = formats.map(
      (code, at) => `<numFmt numFmtId="${164 + at}" formatCode="${code.replaceAll('"', "&quot;")}"/>`,
    );
    const styles = [0, ...formats.map((_, at) => 164 + at)].map((id) => `<xf numFmtId="${id}"/>`);
    parts["xl/styles.xml"] =
      `<styleSheet><numFmts>${codes.join("")}</numFmts><cellStyleXfs><xf numFmtId="0"/></cellStyleXfs><cellXfs>${styles.join("")}</cellXfs></styleSheet>`;
    for (const [name, rows] of Object.entries(sheets))
      parts[`xl/worksheets/${name}.xml`] =
        `<worksheet><sheetData>${Array.isArray(rows) ? sheetOf(rows) : rows}</sheetData></worksheet>`;
    return zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, Buffer.from(xml)])), {
      level: 1,
    });
  }
  const stock = (...rows) => [["sku", "stock"], ...rows];

  test("text stays text, and a formula gives its value", async () => {
    const rows = stock(["00417", { xml: "><f>0.1*30</f><v>3.0000000000000004</v>" }], [4006381333931, 5], ['a;"b', 1]);
    expect(await items(workbook({ Stock: rows, Empty: [] }))).toEqual(["00417 3", "4006381333931 5", 'a;"b 1']);
    const list = { sku: "v", secret: true, header: false };
    expect(await units(workbook({ Codes: [["007"], ["a,b"]] }), list)).toEqual(ids("007", "a,b"));
  });

  test.each([
    ["00000", "<v>417</v>", "00417"],
    ["00000", "<f>400+17</f><v>417</v>", "00417"],
    ["000", "<v>123456</v>", "123456"],
    ["0000\\-0000;@", "<v>4170012</v>", "0417-0012"],
    ['"S0-"000', "<v>7</v>", "S0-007"],
    ['0" pcs"', "<v>7</v>", "7"],
    ["#,##0", "<v>1500</v>", "1500"],
  ])("the format %s makes %s the sku %s", async (format, xml, sku) => {
    const rows = stock([{ xml: ` s="1">${xml}` }, { xml: ' s="2" t="n"><v>5</v>' }]);
    expect(await items(workbook({ Stock: rows }, [format, "00"]))).toEqual([`${sku} 5`]);
  });

  test("a code is not joined to the cell beside it", async () => {
    const [file, list] = [workbook({ Codes: [["K7Q2", 25]] }), { sku: "v", secret: true, header: false }];
    expect(await units(file, list)).toMatch(/several cells.*--column id=1/);
    expect(await units(file, { ...list, column: [["id", "1"]] })).toEqual(ids("K7Q2"));
  });

  test("one of several sheets has to be chosen", async () => {
    const file = workbook({ East: stock(["a", 1]), West: stock(["a", 2]) });
    expect(await items(file)).toMatch(/"East", "West".*--sheet/);
    expect(await items(file, { sheet: "West" })).toEqual(["a 2"]);
    expect(await items(file, { sheet: "North" })).toMatch(/no sheet "North"/);
  });

  test.each([
    ["an error", () => stock(["a", { xml: ' t="e"><v>#N/A</v>' }]), /"#N\/A" is not a whole number/],
    ["a formula without a value", () => stock(["a", { xml: "><f>1+1</f><v></v>" }]), /formula in B2/],
    ["a number that has lost digits", () => stock([1.23456789012345e17, 1]), /has rounded/],
    ["a far cell", () => '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>', /20,000,000 cells/],
    ["too much once unpacked", () => " ".repeat(33 * 2 ** 20), /Unpacked.*32 MiB/],
  ])("one with %s is refused", async (_, rows, cause) => {
    expect(await items(workbook({ Stock: rows() }))).toMatch(cause);
  });

  test("one that is cut off is refused", async () => {
    expect(await items(workbook({ Stock: stock(["a", 1]) }).subarray(0, 300))).toMatch(/damaged/);
  });
});

test("a line of a list is a code, unless a column is chosen", async () => {
  const list = { sku: "v", secret: true, header: false };
  const lines = ["a@example.com----pw one----k1", "b@example.com----pw,two----k2", 'c@example.com----pw"3;x----k3'];
  expect(await units(lines.join("\n\n"), list)).toEqual(ids(...lines));
  const [columns, first] = ["100001,512,60\n100002,512,60\n", { ...list, column: [["id", "1"]] }];
  expect(await units(columns, list)).toEqual(ids("100001,512,60", "100002,512,60"));
  expect(await units(columns, first)).toEqual(ids("100001", "100002"));
  expect(await units(`${columns}100,003,512,60`, first)).toMatch(/not as many cells/);
});

test("the user says whether the rows of a sku repeat its stock or add up to it", async () => {
  const file = "Sku,Bin,Bin count,Quantity\nJAR-1,A3,30,41\nJAR-1,C7,11,41\nLID-2,B1,6,6\n";
  const by = (title, repeats?) => ({ column: [["stock", title]], ignoreOthers: true, repeats });
  expect(await items(file, by("Quantity"))).toMatch(/each "Bin".*--repeats sum.*--repeats same/);
  expect(await items(file, by("Quantity", "same"))).toEqual(["JAR-1 41", "LID-2 6"]);
  expect(await items(file, by("Bin count", "sum"))).toEqual(["JAR-1 41", "LID-2 6"]);
  expect(await items(file, by("Bin count", "same"))).toMatch(/Rows 2 and 3 differ/);
  const { rows } = await readItems(await saved(`${file}JAR-1,D1,many,41`), {
    ...by("Bin count", "sum"),
    skipBadRows: true,
  });
  expect(rows.map(({ input }) => input.sku)).toEqual(["LID-2"]);
});

test.each(["sku|stock\na|5", "```csv\nsku,stock\na,5\n```\n", "| sku | stock |\n|:--|--:|\n| a | 5 |\n"])(
  "%j is read",
  async (file) => {
    expect(await items(file)).toEqual(["a 5"]);
  },
);

test("a section is one however its accent is spelled, and a seat may have an exponent", async () => {
  expect(await units("sku,section,row,seat\ns,Caf\u00e9,A,1E+00\ns,Cafe\u0301,A,2")).toMatchObject([
    { id: "Café-A-1", place: 1 },
    { id: "Café-A-2", place: 2 },
  ]);
});

test("two skus that look the same are refused with the cause", async () => {
  expect(await units("sku,seat\nCaf\u00e9,1\nCafe\u0301,2")).toMatch(/accent encoded in another way/);
});

test("pretix zones of one name are one section, unless they have the same rows", async () => {
  const zone = (name, row, id) => ({
    name,
    rows: [{ row_number: row, seats: [{ seat_guid: id, seat_number: "1", category: "s", position: { x: 0, y: 0 } }] }],
  });
  const plan = { zones: [zone("Caf\u00e9", "1", "a"), zone("Cafe\u0301", "2", "b"), zone("Caf\u00e9", "1", "c")] };
  expect((await units(JSON.stringify(plan))).map(({ section }) => section)).toEqual(["Café", "Café", "Café (3)"]);
});

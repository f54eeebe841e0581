import { expect, test } from "vitest";
import { saved } from "../support/files.js";
import { runCli } from "../support/processes.js";
import { cpuMsOf, SMALL_AND_METERED } from "../support/processor-time.js";

const MOST_CPU_MS = 3000;
/** For a file whose rows are each good, and so must all be read as a good file's are. */
const READ_WHOLE_CPU_MS = 12_000;

const many = (text, millions) => text.repeat(millions * 1_000_000);
const ITEMS = "sku,stock\n";
const zones = (list) => `{"zones":[${list}{}]}`;

// No server is named, since each file is refused before one is needed.
test.each([
  ["a row of 30 million commas", "items", () => `${ITEMS}a,1${many(",", 30)}`, /20,000,000 cells/],
  ["a row of 19 million commas", "items", () => `${ITEMS}a,1${many(",", 19)}`, /Row 2: It is longer than 1 MiB/],
  ["a header of commas", "items", () => `${many(",", 19)}${ITEMS}`, /No row near the top/],
  [
    "a row that spans lines",
    "items",
    () => ITEMS + `"\n"${",".repeat(1000)}`.repeat(19_000),
    /Row 2: It has more than 16,384 cells/,
  ],
  ["a cell that never ends", "items", () => `${ITEMS}"${many("a", 30)}`, /Row 2: .*quotation mark/],
  ["30 million empty lines", "items", () => ITEMS + many("\n", 30), /2,000,000 lines/],
  ["cells under no title", "items", () => ITEMS + `a,1${",xy".repeat(99)}\n`.repeat(99_000), /1,001 errors/],
  ["a list of semicolons", "units", () => `sku,id\n${many(";", 100)}`, /20,000,000 cells/],
  ["half a million bad seats", "units", () => `sku,seat,x,y,rank\n${"s,1,?,?,?\n".repeat(500_000)}`, /1,00\d errors/],
  ["20 million empty zones", "units", () => zones(many("{},", 20)), /1,500,000 JSON objects/],
  ["a million empty zones", "units", () => zones(many("{},", 1)), /zones\[0\]\.rows: It must be a list.*1,001 errors/s],
  ["a million empty seats", "units", () => zones(`{"rows":[{"seats":[${many("{},", 1)}{}]}]},`), /500,000 units/],
  ["an object of 4 million fields", "units", () => `{${many('"a":0,', 4)}"b":0}`, /far more fields/],
  [
    "one seat half a million times",
    "units",
    () => `sku,row,seat\n${"s,A,1\n".repeat(500_000)}`,
    /1,001 errors/,
    READ_WHOLE_CPU_MS,
  ],
  ["30 million numbers", "units", () => zones(many("0,", 30)), /5,000,000 JSON values/],
  ["30 million nested lists", "units", () => zones(many("[", 30)), /1,500,000 JSON objects/],
  ["a plan of line breaks", "units", () => zones(`${many("\n", 40)}1 1`), /not valid JSON at line 40000001/],
])("%s is refused under a heap of 256 MB", async (_, kind, content, message, mostCpuMs = MOST_CPU_MS) => {
  const ended = await runCli([kind, "import", await saved(content())], SMALL_AND_METERED);
  expect(ended).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  expect(cpuMsOf(ended)).toBeLessThan(mostCpuMs);
});

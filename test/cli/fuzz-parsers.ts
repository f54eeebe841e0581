// A program, so that fuzz.test.ts can cap its heap. It takes a parser's name, a folder, a seed and a number of runs.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readItems } from "../../src/cli/files/read-items.js";
import { readUnitFile } from "../../src/cli/files/units/read-units.js";
import { UsageError } from "../../src/cli/settings.js";
import { createItemInput } from "../../src/features/items/inputs.js";
import { toNewItem } from "../../src/features/items/new-item.js";
import { groupBy } from "../../src/ledger/group-by.js";
import { parseStatement, Unreviewable } from "../../src/tools/common/statement/sql-tree.js";
import { readScript } from "../../src/tools/sql-review/read-script.js";

const [parser, folder, seed, runs] = process.argv.slice(2);

/** A good text with a few pieces put in, some of them thousands of times, and some stretches cut out. */
function mutated(samples, pieces) {
  const edit = fc.record({
    at: fc.noBias(fc.nat(10_000)),
    cut: fc.constantFrom(0, 0, 1, 2, 8),
    piece: fc.oneof({ arbitrary: fc.constantFrom(...pieces), weight: 6 }, fc.string({ unit: "binary", maxLength: 3 })),
    times: fc.constantFrom(0, 1, 1, 1, 1, 1, 1, 1, 2, 3, 50, 3000),
  });
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 4 })).map(([sample, edits]) =>
    edits.reduce((text, { at, cut, piece, times }) => {
      const start = at % (text.length + 1);
      return text.slice(0, start) + piece.repeat(times) + text.slice(start + cut);
    }, sample),
  );
}

const CELLS = [...",;\t\n\r\"' -.#|0\0\ufeff", "9999999999", "1e999", "sku", "Total", "__proto__", '["', "１"];
const encoded = (texts) =>
  fc
    .tuple(texts, fc.constantFrom("utf8", "utf8", "utf8", "latin1", "utf16le"))
    .map(([text, encoding]) => Buffer.from(encoding === "utf16le" ? `\ufeff${text}` : text, encoding));

const STOCK_FILES = [
  'sku,stock,pools,opens at,paused\nvenue,"1,500.00",,2030-05-01 10:00+02:00,no\nfloor,30,venue,,\n',
  "Count\n\nSKU;Stock;Per user limit\na;1 000;2\nb;5.0E+04;\n",
  'sku\tstock\tlocation\n"Big mug\t3\teast\nplate\t7\twest\n',
];
const SEAT_SHEETS = [
  "sku,section,row,seat\ns,L,A,1\ns,L,A,2\ns,L,A,2a\ns,R,A,3\n",
  "sku;id;row;x;y;rank;accessible\ns;a;A;0;0;1;yes\ns;b;A;30;0;2;\ns;c;A;90,5;0;3;\n",
  "sku,row,place\ns,A,999999998\ns,A,999999999\n",
  "code\nK7Q2-99XA\nM3ZD-41PB\n",
];
const seat = (n) => ({ seat_guid: `g${n}`, seat_number: `${n}`, category: "Stalls", position: { x: 30 * n, y: 0 } });
const PLAN = {
  zones: [{ name: "Z", position: { x: 1, y: 2 }, rows: [{ row_number: "1", seats: [1, 2, 4].map(seat) }] }],
};
const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom(1e308, -1e308, "", "x".repeat(200)));
/** The plan with a few of its values replaced, so that it is still JSON. */
const oddPlans = fc.array(fc.tuple(fc.noBias(fc.nat(32)), odd), { maxLength: 3 }).map((changes) => {
  let at = 0;
  const replaced = new Map(changes);
  return JSON.stringify(PLAN, (_, value) => (replaced.has(++at) ? replaced.get(at) : value));
});
const SCRIPTS = [
  "begin;\nselect * from t where id in (1, ?) and a = 'x''y' for update; -- note\nupdate t, u set n = n - 1 where `id` = :id;\ncommit;",
  "set session transaction isolation level read committed;\nuse shop;\ninsert into t (a) values (%s) on duplicate key update a = 1\\G",
  "# User@Host: a\nSET timestamp=1;\ndelete from t where exists (select 1 from u where u.a = t.a) order by a limit 1;",
];
const SQL_PIECES = [
  ..."()'\"`;,?-!~\\\n",
  "/*",
  "*/",
  " not ",
  " or 1",
  " union select 1",
  "(select ",
  " case when ",
  "{{",
  " join t",
  " between 1",
  " collate a",
];

function savedAs(bytes) {
  const file = join(folder, "file");
  writeFileSync(file, bytes);
  return file;
}

function isRefused(errors) {
  for (const { message } of errors) assert.match(message, /^(?!.*(undefined|NaN|\[object))[\s\S]{10,}[.?]$/);
  return errors.length > 0;
}

/** What is read must be what the library takes. */
async function checkUnits(bytes, flags) {
  const { units, errors } = await readUnitFile(savedAs(bytes), flags);
  if (isRefused(errors)) return false;
  for (const [sku, ofItem] of groupBy(units, (each) => each.sku))
    toNewItem(createItemInput.parse({ sku, units: ofItem.map(({ unit }) => unit) }));
  return true;
}

const optional = (flags) => fc.record(flags, { requiredKeys: [] });
const yes = fc.constant(true);

/** Each has its inputs, and a check that says whether one was read. */
const PARSERS = {
  "stock files": [
    fc.tuple(encoded(mutated(STOCK_FILES, CELLS)), optional({ ignoreOthers: yes, skipBadRows: yes })),
    async (bytes, flags) => {
      const { rows, errors, repeats } = await readItems(savedAs(bytes), flags);
      for (const { input } of rows) toNewItem(createItemInput.parse(input));
      return !isRefused([...errors, ...repeats]);
    },
  ],
  "seat sheets": [
    fc.tuple(
      encoded(mutated(SEAT_SHEETS, CELLS)),
      fc.constantFrom({}, {}, { numbering: "odd-even" }, { sku: "v", secret: true }, { sku: "v", header: false }),
    ),
    checkUnits,
  ],
  "pretix plans": [
    fc.tuple(fc.oneof(oddPlans, mutated([JSON.stringify(PLAN)], [...'{}[],:"\\-9', "null", "e308"])), fc.constant({})),
    checkUnits,
  ],
  "SQL scripts": [
    fc.tuple(mutated(SCRIPTS, SQL_PIECES)),
    async (text) => {
      for (const { tokens } of readScript(text, "repeatable read").flat()) await parseStatement(tokens);
      return true;
    },
  ],
};

const [inputs, check] = PARSERS[parser];
const outcomes = { read: 0, refused: 0 };
const property = fc.asyncProperty(inputs, async (input) => {
  const wasRead = await check(...input).catch((error) => {
    if (!(error instanceof UsageError || error instanceof Unreviewable)) throw error;
    assert.doesNotMatch(error.message, /RuntimeError|memory access|call stack|unreachable/);
    return false;
  });
  outcomes[wasRead ? "read" : "refused"] += 1;
});
await fc.assert(property, { seed: Number(seed), numRuns: Number(runs) });
// A parser that has run out of stack refuses everything from then on.
await parseStatement(readScript("select 1", "repeatable read")[0][0].tokens);
console.log(JSON.stringify(outcomes));

import { inspect } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { StockgateError } from "../../../src/index.js";
import { addressOf, toDriverOptions } from "../../../src/platform/mysql/target.js";

const SECRET = "hunter2";
const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 24), numRuns: Number(process.env.FUZZ_RUNS ?? 1500) };

const oneOf = (words) => fc.constantFrom(...words.split(" "));
const mark = oneOf(`@ : / ? # & = % %2 %00 %FF ; , [ ] \\ " { é 3306`);
const name = oneOf(
  "ssl tls ssl-mode useSSL sslaccept ssl-ca sslcert sslkey sslidentity verifyIdentity rejectUnauthorized scheme socket " +
    "charset timezone flags uri stream socketPath connectTimeout allowPublicKeyRetrieval maxPreparedStatements " +
    "connectAttributes passwordSha1 host database __proto__ constructor toString",
);
const value = fc.oneof(
  oneOf(`true false PREFERRED VERIFY_IDENTITY skip-verify system null -1 1e999 [] [1] {} {"ca":1} {"toString":1}`),
  oneOf(`[{"toString":1}] {"__proto__":null} -----BEGIN%20 . ${"[".repeat(20_000)}${"]".repeat(20_000)}`),
  fc.json({ maxDepth: 2 }),
  // With no slash, it names no file outside the project.
  fc.string().map((text) => text.replaceAll("/", "")),
);
/** Users forget to encode a password, so its pieces can land in any part of the URL. */
const password = fc.array(fc.oneof(mark, fc.constant(SECRET), name), { maxLength: 6 }).map((parts) => parts.join(""));
const query = fc.array(fc.tuple(name, value), { maxLength: 4 }).map((all) => all.map((one) => one.join("=")).join("&"));
const mostly = (usual, others) => fc.oneof({ weight: 8, arbitrary: fc.constant(usual) }, others);
const url = fc
  .tuple(
    mostly("mysql://", oneOf("mysql: mysql2:// jdbc:mysql:// //")),
    fc.oneof(fc.constant(SECRET), password),
    mostly("db.example", oneOf("127.0.0.1 [::1]:7 [:: a:99999 %zz a,b")),
    mostly("/shop", oneOf("/ /% /a/b /%00")),
    query,
  )
  .map(([scheme, secret, host, path, options]) => `${scheme}user:${secret}@${host}${path}?${options}`);

function expectResultOrRefusal(target) {
  let options = null;
  try {
    options = toDriverOptions(target);
  } catch (error) {
    expect(error).toBeInstanceOf(StockgateError);
    expect(error).toMatchObject({ code: "invalid_request", message: expect.stringMatching(/^mysql .{10,300}$/) });
    expect(inspect(error)).not.toContain(SECRET);
    return "refused";
  }
  expect(options.database).toBeTruthy();
  // Errors name both.
  expect(`${addressOf(options)} ${options.database}`).not.toContain(SECRET);
  return "read";
}

test("any MySQL URL is read, or refused clearly and without its password", () => {
  // mysql2 prints the name of each option that it does not know.
  const printed = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => printed.mockRestore());
  const counts = { read: 0, refused: 0 };
  fc.assert(
    fc.property(url, fc.boolean(), (uri, isInOptions) => {
      counts[expectResultOrRefusal(isInOptions ? { uri } : uri)] += 1;
    }),
    RUNS,
  );
  expect(printed.mock.calls.join()).not.toContain(SECRET);
  expect(Math.min(counts.read, counts.refused)).toBeGreaterThan(RUNS.numRuns / 10);
});

test.each([
  `mysql://user:123/${SECRET}@db.example/shop`,
  `mysql://user:a@${SECRET}/b@db.example/shop`,
  `mysql://user:a@${SECRET}/b#@db.example/shop`,
  `mysql://user:a@${SECRET}/b?@db.example/shop`,
  `mysql://user:/a?ssl${SECRET}=@db.example/shop`,
])("%s, whose password spills into the rest, is refused", (uri) => {
  expect(expectResultOrRefusal(uri)).toBe("refused");
});

import { satisfies, subset } from "semver";
import { expect, test } from "vitest";
import { readPage } from "../support/docs.js";

const { engines } = JSON.parse(readPage("package.json"));

test("every package that a user installs runs on each Node that we name", () => {
  const { packages } = JSON.parse(readPage("package-lock.json"));
  const narrower = Object.entries(packages).filter(
    ([, { dev, engines: theirs }]) => !dev && theirs?.node && !subset(engines.node, theirs.node),
  );
  expect(narrower.map(([path]) => path)).toEqual([]);
});

test("we name only those that can require an ES module, as the CommonJS build does", () => {
  const versions = ["20.18.0", "20.20.0", "21.7.3", "22.11.0", "22.12.0", "24.0.0"];
  expect(versions.filter((version) => satisfies(version, engines.node))).toEqual(["20.20.0", "22.12.0", "24.0.0"]);
});

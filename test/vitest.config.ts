import { defineConfig } from "vitest/config";

// The install tests download packages, and the systems tests start clusters and other programs, so each runs apart.
const PROJECTS = [
  { name: "suite", folder: "!(install|systems)", testTimeout: 60_000 },
  { name: "systems", folder: "systems", testTimeout: 180_000 },
  { name: "install", folder: "install", testTimeout: 600_000 },
];

export default defineConfig({
  test: {
    projects: PROJECTS.map(({ name, folder, testTimeout }) => ({
      test: {
        name,
        root: `${import.meta.dirname}/..`,
        include: [`test/${folder}/*.test.ts`],
        globalSetup: "test/support/global-setup.ts",
        // Races need the cores to themselves.
        fileParallelism: false,
        // Loading the libraries again would cost a second for each file.
        isolate: false,
        testTimeout,
        hookTimeout: testTimeout,
        expect: { requireAssertions: true, poll: { interval: 10, timeout: 15_000 } },
      },
    })),
  },
});

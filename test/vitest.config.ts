import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // The package tests need the npm registry, so `npm run test:package` runs them apart.
    projects: ["suite", "package"].map((name) => ({
      test: {
        name,
        root: `${import.meta.dirname}/..`,
        include: [name === "package" ? "test/package/*.test.ts" : "test/!(package)/*.test.ts"],
        globalSetup: "test/support/global-setup.ts",
        // Races need the cores to themselves.
        fileParallelism: false,
        testTimeout: name === "package" ? 600_000 : 60_000,
        hookTimeout: 60_000,
        expect: { requireAssertions: true, poll: { interval: 10, timeout: 15_000 } },
      },
    })),
  },
});

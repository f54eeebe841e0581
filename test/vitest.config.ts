import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // The install tests download packages, so `npm run test:install` runs them apart.
    projects: ["suite", "install"].map((name) => ({
      test: {
        name,
        root: `${import.meta.dirname}/..`,
        include: [name === "install" ? "test/install/*.test.ts" : "test/!(install)/*.test.ts"],
        globalSetup: "test/support/global-setup.ts",
        // Races need the cores to themselves.
        fileParallelism: false,
        testTimeout: name === "install" ? 600_000 : 60_000,
        hookTimeout: 60_000,
        expect: { requireAssertions: true, poll: { interval: 10, timeout: 15_000 } },
      },
    })),
  },
});

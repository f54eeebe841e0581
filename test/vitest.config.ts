import { defineConfig } from "vitest/config";

/** These start servers or programs of their own, wait out a fault, or migrate many times. */
const SYSTEMS = ["test/**/*.system.test.ts"];
/** These download packages. */
const INSTALL = ["test/install/*.test.ts"];

const PROJECTS = [
  { name: "suite", include: ["test/**/*.test.ts"], exclude: [...SYSTEMS, ...INSTALL], testTimeout: 60_000 },
  { name: "systems", include: SYSTEMS, testTimeout: 180_000 },
  { name: "install", include: INSTALL, testTimeout: 600_000 },
];

export default defineConfig({
  test: {
    projects: PROJECTS.map((project) => ({
      test: {
        ...project,
        root: `${import.meta.dirname}/..`,
        globalSetup: "test/support/global-setup.ts",
        // Races need the cores to themselves.
        fileParallelism: false,
        // Loading the libraries again would cost a second for each file.
        isolate: false,
        hookTimeout: project.testTimeout,
        expect: { requireAssertions: true, poll: { interval: 10, timeout: 15_000 } },
      },
    })),
  },
});

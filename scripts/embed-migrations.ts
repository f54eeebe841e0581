// Copies drizzle/ into the source, since a bundler carries code along and leaves other files behind.
import { writeFileSync } from "node:fs";
import { readMigrationFiles } from "drizzle-orm/migrator";

const migrations = readMigrationFiles({ migrationsFolder: "drizzle" }).map(({ folderMillis, hash, sql }) => ({
  id: folderMillis,
  hash,
  statements: sql,
}));

writeFileSync(
  "src/gateway/migrations.ts",
  `// Written from drizzle/ by \`npm run migrations:generate\`. Do not edit it.

import type { Migration } from "../platform/mysql/migrator.js";

export const MIGRATIONS: readonly Migration[] = ${JSON.stringify(migrations, null, 2)};
`,
);

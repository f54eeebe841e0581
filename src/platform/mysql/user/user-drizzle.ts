// What Drizzle 1 lacks is not imported by name, or Node would fail on that before the version could be refused.
import type { Column, ExtractTablesWithRelations, RelationalSchemaConfig, TablesRelationalConfig } from "drizzle-orm";
import * as orm from "drizzle-orm";
import * as casings from "drizzle-orm/casing";
import { MySqlDialect } from "drizzle-orm/mysql-core";
import { type MySql2Client, MySql2Session, MySql2Transaction } from "drizzle-orm/mysql2";
import type { CallbackClient } from "./callback-client.js";
import { requireSupportedColumns, requireSupportedDrizzle } from "./user-drizzle-version.js";

requireSupportedDrizzle();

export type AnySchema = Record<string, unknown>;
export type NoSchema = Record<string, never>;
export type Casing = "snake_case" | "camelCase";

/** What a lock's callback gets: Drizzle's own transaction class for mysql2. */
export type LockTransaction<Schema extends AnySchema = NoSchema> = MySql2Transaction<
  Schema,
  ExtractTablesWithRelations<Schema>
>;

/** Drizzle, set up as the user's own `drizzle()` call sets it up. */
export class UserDrizzle {
  private readonly dialect: MySqlDialect;
  private readonly names: casings.CasingCache;
  private readonly relations: RelationalSchemaConfig<TablesRelationalConfig> | undefined;

  constructor(schema: AnySchema | undefined, casing: Casing | undefined) {
    this.dialect = new MySqlDialect({ casing });
    this.names = new casings.CasingCache(casing);
    if (!schema) return;
    for (const table of Object.values(schema).filter(orm.isTable)) {
      requireSupportedColumns(orm.getTableColumns(table), "locks.schema");
    }
    const { tables, tableNamesMap } = orm.extractTablesRelationalConfig(schema, orm.createTableRelationsHelpers);
    this.relations = { fullSchema: schema, schema: tables, tableNamesMap };
  }

  nameOf(column: Column): string {
    return this.names.getColumnCasing(column);
  }

  transactionOn(client: CallbackClient): LockTransaction {
    const { dialect, relations } = this;
    const session = new MySql2Session(client as unknown as MySql2Client, dialect, relations, { mode: "default" });
    // Drizzle's types tie a transaction to one schema, which only the caller knows.
    return new MySql2Transaction(dialect, session as never, relations as never, 0, "default");
  }
}

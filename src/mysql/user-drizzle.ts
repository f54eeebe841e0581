import {
  type Column,
  createTableRelationsHelpers,
  type ExtractTablesWithRelations,
  extractTablesRelationalConfig,
  type RelationalSchemaConfig,
  type TablesRelationalConfig,
} from "drizzle-orm";
import { CasingCache } from "drizzle-orm/casing";
import { MySqlDialect } from "drizzle-orm/mysql-core";
import { type MySql2Client, MySql2Session, MySql2Transaction } from "drizzle-orm/mysql2";
import type { CallbackClient } from "./callback-client.js";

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
  private readonly names: CasingCache;
  private readonly relations: RelationalSchemaConfig<TablesRelationalConfig> | undefined;

  constructor(schema: AnySchema | undefined, casing: Casing | undefined) {
    this.dialect = new MySqlDialect({ casing });
    this.names = new CasingCache(casing);
    if (!schema) return;
    const { tables, tableNamesMap } = extractTablesRelationalConfig(schema, createTableRelationsHelpers);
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

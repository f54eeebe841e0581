import { randomBytes } from "node:crypto";
import { migrate } from "../../src/index.js";

let template = null;

async function templateOf(sql) {
  const creates = [];
  for (const table of await sql("show tables"))
    creates.push((await sql("show create table ??", Object.values(table)))[0]["Create Table"]);
  const applied = (await sql("select * from sg_migrations")).map(Object.values);
  return { creates, applied, secrets: await sql("select name from sg_secrets") };
}

/** Migrates the first empty database, and gives each later one the same tables in a quarter of the time. */
export async function quickMigrate({ urls, sql }) {
  if (template) {
    for (const statement of template.creates) await sql(statement);
    await sql("insert into sg_migrations values ?", [template.applied]);
    await sql("insert into sg_secrets values ?", [template.secrets.map(({ name }) => [name, randomBytes(32)])]);
  }
  await migrate({ mysql: urls.mysql });
  template ??= await templateOf(sql);
}

import { randomBytes } from "node:crypto";
import { Redis } from "ioredis";
import { createConnection, createPool } from "mysql2/promise";
import { toDriverOptions } from "../../src/platform/mysql/target.js";

/**
 * A new, empty database on the given servers, or the one of this name that a test's program has made.
 * `drop` removes it and its Redis keys, and touches nothing else.
 */
export async function createScratchDatabase(servers, name = `stockgate_test_${randomBytes(6).toString("hex")}`) {
  const url = new URL(servers.mysql);
  url.pathname = `/${name}`;
  const admin = await createConnection(toDriverOptions(servers.mysql));
  // An unhelpful default, so that nothing can lean on it.
  await admin.query(`create database if not exists ${name} character set latin1`).finally(() => admin.end());

  const pool = createPool(toDriverOptions(url.href));
  const redis = new Redis(servers.redis);
  const sql = async (text, values?) => (await pool.query(text, values))[0];

  async function redisKeys() {
    const [installation] = await sql("select id from sg_installation").catch(() => []);
    if (!installation) return [];
    return (await redis.scanStream({ match: `*sg:{${installation.id}*`, count: 1000 }).toArray()).flat();
  }

  /** What a flush does to this installation. */
  async function deleteRedisKeys() {
    const keys = await redisKeys();
    if (keys.length > 0) await redis.del(keys);
  }

  async function drop() {
    await deleteRedisKeys();
    redis.disconnect();
    await sql(`drop database ${name}`).finally(() => pool.end());
  }

  return { name, urls: { mysql: url.href, redis: servers.redis }, pool, sql, redis, redisKeys, deleteRedisKeys, drop };
}

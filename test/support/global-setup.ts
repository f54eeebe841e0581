import { Redis } from "ioredis";
import { createConnection } from "mysql2/promise";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { redisVersionIn, startServers } from "./servers.js";

async function versionsOf({ mysql, redis }) {
  const connection = await createConnection(toDriverOptions(mysql.url));
  const [[{ version }]] = await connection.query("select version() as version").finally(() => connection.end());
  if (/mariadb/i.test(version)) throw new Error(`The tests need MySQL, and ${mysql.source} gave ${version}.`);
  // Stockgate works without Redis, so a dead one could otherwise pass many tests.
  const client = new Redis(redis.url, { retryStrategy: null }).on("error", () => {});
  const info = await client.info("server").catch(() => {
    throw new Error(`The Redis from ${redis.source} does not answer.`);
  });
  client.disconnect();
  return `MySQL ${version} (${mysql.source}), ${redisVersionIn(info)} (${redis.source})`;
}

export default async function setup(project) {
  const servers = await startServers();
  try {
    console.log(await versionsOf(servers));
  } catch (error) {
    await servers.stop();
    throw error;
  }
  project.provide("servers", { mysql: servers.mysql.url, redis: servers.redis.url });
  return servers.stop;
}

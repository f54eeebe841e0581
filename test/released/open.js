// Each program here takes the folder of a build as its first argument, and prints JSON as its last line.
import { join } from "node:path";
import { pathToFileURL } from "node:url";

export const stockgate = await import(pathToFileURL(join(process.argv[2], "dist/index.js")).href);

export const open = (options) =>
  stockgate.createGateway({ mysql: process.env.MYSQL_URL, redis: process.env.REDIS_URL, jobs: false, ...options });

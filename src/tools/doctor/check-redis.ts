import { once } from "node:events";
import { Cluster, type Redis } from "ioredis";
import { codeOf, messageOf } from "../../ledger/errors.js";
import { Keys } from "../../platform/redis/keys.js";
import { NO_CHANNELS, REFUSALS, refusalIn } from "../../platform/redis/refusals.js";
import { openClient, type RedisClient, type RedisTarget } from "../../platform/redis/target.js";
import { Unreadable } from "../lock-waits/unreadable.js";
import { advice, checkClock, danger, type Finding } from "./finding.js";

const TIMEOUT_MS = 2000;

/** `probe` is a key and a channel, named as a gateway would name them. */
type Client = RedisClient & { probe: string };
/** One server's reply to INFO, which hosted services allow where they refuse CONFIG. */
type Info = Readonly<Record<string, string | undefined>>;

export function connectToRedis(target: RedisTarget): Client {
  const { probe } = new Keys(target, "doctor", "");
  return Object.assign(openClient(target, { commandTimeout: TIMEOUT_MS, maxRetriesPerRequest: 0 }), { probe });
}

/** Call it straight after `connectToRedis`. */
export async function checkRedisAnswers(client: Client): Promise<Finding[]> {
  try {
    await once(client, "ready", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return [];
  } catch (error) {
    if (/^(WRONGPASS|NOAUTH|ERR (invalid password|DB index|SELECT))/.test(messageOf(error))) {
      const remedy = "Check the user, password and database number in REDIS_URL.";
      return [danger("Redis refuses the login or the database, so no gateway starts.", remedy)];
    }
    if (/certificate|altnames/i.test(messageOf(Object(error).lastNodeError ?? error))) {
      const remedy = "Check the certificates, and name a private authority in REDIS_TLS_CA.";
      return [danger("Redis fails the TLS handshake, so no gateway starts.", remedy)];
    }
    const reason = codeOf(error)?.replace("ABORT_ERR", "no reply") ?? "no reply";
    const message = `Redis does not answer (${reason}). Sales stay exact, but crowd MySQL's row locks, and nothing rebalances.`;
    return [advice(message, "Check REDIS_URL, and that the server is running.")];
  }
}

async function ask<Reply>(command: string, reply: Promise<Reply>): Promise<Reply> {
  try {
    return await reply;
  } catch (error) {
    if (!messageOf(error).startsWith("NOPERM")) throw new Unreadable(`Redis did not answer ${command.toUpperCase()}.`);
    throw new Unreadable(`The Redis user lacks a permission: ACL SETUSER <user> +${command}`);
  }
}

async function checkEachServer(client: Client, check: (info: Info) => Finding[]): Promise<Finding[]> {
  const replies = await ask("info", Promise.all(serversOf(client).map((server) => server.info())));
  const infos = replies.map((text): Info => Object.fromEntries(text.split("\r\n").map((line) => line.split(":"))));
  return [...new Map(infos.flatMap(check).map((finding) => [finding.message, finding])).values()];
}

function serversOf(client: Redis | Cluster): Redis[] {
  return client instanceof Cluster ? client.nodes("master") : [client];
}

/** It tries a write, since a user who is denied INFO cannot ask. With XX and no such key, nothing is stored. */
async function checkCommands(client: Client): Promise<Finding[]> {
  try {
    await client.eval("return redis.call('SET', KEYS[1], 1, 'XX')", 1, client.probe);
    return [];
  } catch (error) {
    const refusal = refusalIn(error);
    if (!refusal) throw new Unreadable("Redis did not run a script that writes.");
    const { fault, remedy } = REFUSALS[refusal];
    return [advice(`Redis ${fault}. Sales stay exact, but crowd MySQL's row locks, and nothing rebalances.`, remedy)];
  }
}

async function checkChannels(client: Client): Promise<Finding[]> {
  try {
    await client.publish(client.probe, "");
    await client.subscribe(client.probe);
    await client.unsubscribe(client.probe);
    return [];
  } catch (error) {
    if (refusalIn(error) !== "NOPERM") throw new Unreadable("Redis did not take a PUBLISH or a SUBSCRIBE.");
    return [advice(`Redis ${NO_CHANNELS.fault}.`, NO_CHANNELS.remedy)];
  }
}

export const REDIS_CHECKS: Record<string, (client: Client) => Promise<Finding[]>> = {
  redis_version: (client) =>
    checkEachServer(client, ({ redis_version: version = "" }) =>
      Number.parseInt(version, 10) < 6 ? [advice(`Redis is version ${version}.`, "Use Redis 6 or later.")] : [],
    ),
  redis_eviction: (client) =>
    checkEachServer(client, ({ maxmemory_policy: policy = "noeviction" }) => {
      const message = `maxmemory-policy is ${policy}. Sales stay exact, but a full Redis drops gates and jobs.`;
      return policy === "noeviction" ? [] : [advice(message, "CONFIG SET maxmemory-policy noeviction")];
    }),
  redis_writable: (client) =>
    checkEachServer(client, ({ role }) => {
      const message = "Redis is a replica and refuses writes, so sales go on without it.";
      return role === "slave" ? [advice(message, "Point REDIS_URL at the primary.")] : [];
    }),
  redis_clock: (client) =>
    checkClock("Redis", async () => {
      const [seconds, microseconds] = await ask("time", client.time());
      return Number(seconds) * 1000 + Number(microseconds) / 1000;
    }),
  redis_commands: checkCommands,
  redis_channels: checkChannels,
};

import { once } from "node:events";
import type { Redis, RedisOptions } from "ioredis";
import { codeOf, messageOf, StockgateError } from "../domain/errors.js";
import type { Logger } from "../domain/logger.js";
import type { Keys } from "./keys.js";
import { SCRIPTS, type ScriptName } from "./scripts.js";
import { openClient, type RedisTarget } from "./target.js";

const START_WAIT_MS = 1500;
const PROBE_EVERY_MS = 250;
/** Replies that waiting will not cure, and what to say of each. */
const WRONG_SETTINGS: [RegExp, string][] = [
  [/^(WRONGPASS|NOAUTH|ERR invalid password)/, "refused the login. Check the user and password in the Redis URL."],
  [/^ERR (DB index|SELECT is not allowed)/, "has no such database. Check the number at the end of the Redis URL."],
];

/** A command is sent once or not at all: ioredis would otherwise run a script again after reconnecting. */
const FAIL_FAST: RedisOptions = {
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  enableOfflineQueue: false,
  commandTimeout: 500,
  socketTimeout: 2000,
};

type Scripted = Record<ScriptName, (keyCount: number, ...keysThenArgs: (string | number)[]) => Promise<string | null>>;

/** The request path's way to Redis, behind a circuit breaker. No call throws: `undefined` means "Redis is away". */
export class RedisLink {
  private readonly client: Redis;
  private readonly subscriber: Redis;
  private state: "working" | "tripped" | "closed" = "working";
  private probeTimer: NodeJS.Timeout | undefined;

  constructor(
    target: RedisTarget,
    readonly keys: Keys,
    private readonly logger: Logger,
  ) {
    this.client = openClient(target, FAIL_FAST);
    for (const [name, lua] of Object.entries(SCRIPTS)) this.client.defineCommand(name, { lua });
    this.subscriber = openClient(target, { ...FAIL_FAST, autoResubscribe: false });
    this.subscriber.on("ready", () => this.subscriber.subscribe(keys.wakeChannel).catch(() => {}));
  }

  /** Waits briefly for the connection. A Redis that is away only trips the breaker; wrong settings throw. */
  async start(): Promise<void> {
    try {
      await once(this.client, "ready", { signal: AbortSignal.timeout(START_WAIT_MS) });
    } catch (error) {
      const [, advice] = WRONG_SETTINGS.find(([reply]) => reply.test(messageOf(error))) ?? [];
      if (!advice) return this.trip(error);
      throw new StockgateError("unavailable", `Redis at ${this.address} ${advice}`);
    }
  }

  onWake(listener: (token: string) => void): void {
    this.subscriber.on("message", (_channel: string, token: string) => listener(token));
  }

  script(name: ScriptName, keys: string[], args: (string | number)[]): Promise<string | null | undefined> {
    return this.attempt((client) => (client as unknown as Scripted)[name](keys.length, ...keys, ...args));
  }

  async attempt<Reply>(send: (client: Redis) => Promise<Reply>): Promise<Reply | undefined> {
    if (this.state !== "working") return undefined;
    try {
      return await send(this.client);
    } catch (error) {
      this.trip(error);
      return undefined;
    }
  }

  close(): void {
    this.state = "closed";
    clearTimeout(this.probeTimer);
    this.client.disconnect();
    this.subscriber.disconnect();
  }

  private get address(): string {
    const { path, host, port } = this.client.options;
    return path ?? `${host}:${port}`;
  }

  private trip(error: unknown): void {
    if (this.state !== "working") return;
    this.state = "tripped";
    const reason = codeOf(error) ?? messageOf(error);
    const advice = "Sales go on through MySQL's row locks. If this lasts, check the Redis URL and the server.";
    this.logger.warn({}, `Redis at ${this.address} is not answering (${reason}). ${advice}`);
    this.probeLater();
  }

  private probeLater(): void {
    this.probeTimer = setTimeout(async () => {
      // A write, since a full or read-only Redis still answers PING.
      const reply = await this.client.set(this.keys.probe, 1, "PX", PROBE_EVERY_MS).catch(() => null);
      if (this.state === "closed") return;
      if (reply === null) return this.probeLater();
      this.state = "working";
      this.logger.info({}, `Redis at ${this.address} is answering again.`);
    }, PROBE_EVERY_MS);
  }
}

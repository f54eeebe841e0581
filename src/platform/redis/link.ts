import { once } from "node:events";
import { Cluster, type RedisOptions, ReplyError } from "ioredis";
import { codeOf, messageOf, StockgateError } from "../../ledger/errors.js";
import type { Logger } from "../logger.js";
import { withoutCaller } from "../without-caller.js";
import type { Keys } from "./keys.js";
import { NO_CHANNELS, REFUSALS, refusalIn } from "./refusals.js";
import { repeated, SCRIPTS, type ScriptName } from "./scripts.js";
import { idleClock, SLOW_MS, SlowReplies } from "./slow-replies.js";
import {
  addressOf,
  errorsOfNodes,
  NO_SUCH_DATABASE,
  openClient,
  type RedisClient,
  type RedisTarget,
} from "./target.js";

const START_WAIT_MS = 1500;
const BEAT_EVERY_MS = 1000;
const PROBE_EVERY_MS = 250;
const QUICK_AGAIN_MS = SLOW_MS * 0.8;
/** Replies that waiting will not cure, and what to say of each. */
const WRONG_SETTINGS: [RegExp, string][] = [
  [/\b(WRONGPASS|NOAUTH|ERR invalid password)/, "refused the login. Check the user and password in the Redis URL."],
  [NO_SUCH_DATABASE, "has no such database. Check the number at the end of the Redis URL."],
  [/cluster support disabled/, "is not a Cluster. Start the Redis URL with redis://."],
  [/^MOVED |cluster_enabled:1/, "is a node of a Cluster. Start the Redis URL with redis+cluster://."],
  [
    /got an invalid reply: null|No such master/,
    "does not know the master. Check the name at the end of the Redis URL.",
  ],
  [/certificate|altnames/i, "failed the TLS handshake. Check the certificates, and the authority that signed them."],
];

function adviceOn(error: unknown): string | undefined {
  // A Cluster wraps the error of the last node that it tried.
  const message = messageOf(Object(error).lastNodeError ?? error);
  return WRONG_SETTINGS.find(([reply]) => reply.test(message))?.[1];
}

/** A command is sent once or not at all: ioredis would otherwise run a script again after reconnecting. */
const FAIL_FAST: RedisOptions = {
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  enableOfflineQueue: false,
  commandTimeout: 500,
  socketTimeout: 2000,
};

export type Run = { keys: string[]; args: (string | number)[] };
type Script = (keyCount: number, keysThenArgs: (string | number)[]) => Promise<string | null>;
type Scripted = Record<ScriptName | `${ScriptName}Repeated`, Script>;

/** The request path's way to Redis, behind a circuit breaker. No call throws: `undefined` means "Redis is away". */
export class RedisLink {
  private readonly client: RedisClient;
  private readonly subscriber: RedisClient;
  private readonly address: string;
  private readonly slowReplies = new SlowReplies();
  private readonly listeners = new Map<string, (message: Buffer) => void>();
  private lastAdvice: string | undefined;
  /** The kinds of error that the jobs have met, each of which is logged once. */
  private readonly jobErrors = new Set<string>();
  private channels: "open" | "denied" | "failed" = "open";
  private state: "working" | "tripped" | "closed" = "working";
  /** A script may then touch only one item's keys. */
  private isSharded: boolean;
  private trips = 0;
  private probeTimer: NodeJS.Timeout | undefined;
  private stopHeartbeat: (() => void) | undefined;

  constructor(
    readonly target: RedisTarget,
    readonly keys: Keys,
    private readonly logger: Logger,
  ) {
    this.address = addressOf(target);
    this.client = openClient(target, FAIL_FAST);
    this.isSharded = this.client instanceof Cluster;
    for (const [name, lua] of Object.entries(SCRIPTS)) {
      this.client.defineCommand(name, { lua });
      this.client.defineCommand(`${name}Repeated`, { lua: repeated(lua) });
    }
    this.subscriber = openClient(target, { ...FAIL_FAST, autoResubscribe: false, enableReadyCheck: false });
    this.subscriber.on("ready", () => {
      for (const channel of this.listeners.keys()) this.subscriber.subscribe(channel).catch(this.noteChannelError);
    });
    this.subscriber.on("messageBuffer", (channel: Buffer, message: Buffer) =>
      this.listeners.get(channel.toString())?.(message),
    );
    // The subscriber sends nothing, and so would never find out by itself that the way to Redis has gone dead.
    this.client.on("close", () => {
      if (this.state !== "closed" && this.subscriber.status === "ready") this.subscriber.disconnect(true);
    });
  }

  /** Waits briefly for the connection. A Redis that is away only trips the breaker; wrong settings throw. */
  async start(): Promise<void> {
    // The client says only that no sentinel would do. Why not is in these events.
    const sentinelErrors: unknown[] = [];
    const note = (error: unknown): number => sentinelErrors.push(error);
    this.client.on("sentinelError", note);
    try {
      await once(this.client, "ready", { signal: AbortSignal.timeout(START_WAIT_MS) });
      // One node of a Cluster, taken for a whole Redis, would serve some items and redirect the rest.
      const info = this.client instanceof Cluster ? "" : await this.client.info("cluster").catch(() => "");
      if (info.includes("cluster_enabled:1")) throw new Error(info);
      await this.client.publish(this.keys.probe, "").catch(this.noteChannelError);
    } catch (error) {
      const advice =
        [error, ...sentinelErrors].map(adviceOn).find(Boolean) ??
        (await errorsOfNodes(this.target, START_WAIT_MS)).map(adviceOn).find(Boolean);
      if (advice) throw new StockgateError("unavailable", `Redis at ${this.address} ${advice}`);
      this.trip(error);
    }
    this.client.off("sentinelError", note);
    this.client.on("error", (error) => this.reportWrongSettings(error));
    // Without it, only a buyer would find out that Redis has gone. A key, since a Cluster that is down answers PING.
    this.stopHeartbeat = startHeartbeat(
      async () => {
        if (this.channels !== "open") void this.tryChannelsAgain();
        return this.state === "working" && this.client.get(this.keys.probe);
      },
      (error) => this.trip(error),
    );
  }

  get breaker(): { open: boolean; trips: number } {
    return { open: this.state === "tripped", trips: this.trips };
  }

  subscribe(channel: string, listener: (message: Buffer) => void): void {
    this.listeners.set(channel, listener);
    if (this.subscriber.status === "ready") this.subscriber.subscribe(channel).catch(this.noteChannelError);
  }

  /** False if nothing was sent. An error does not trip the breaker: a user whose ACL allows no channels still has gates. */
  publish(channel: string, message: Buffer): boolean {
    if (this.channels !== "open" || this.state !== "working" || this.client.status !== "ready") return false;
    this.client.publish(channel, message).catch(this.noteChannelError);
    return true;
  }

  /** The jobs have connections of their own. That Redis is away, the heartbeat finds out and says. */
  reportJobError(error: unknown): void {
    if (!(error instanceof ReplyError) || this.state !== "working") return;
    const refusal = refusalIn(error);
    // A user who is denied only the jobs' commands still has gates.
    if (refusal && refusal !== "NOPERM") {
      this.trip(error);
      return;
    }
    const kind = refusal ?? messageOf(error).replace(/ .*/s, "");
    if (this.jobErrors.has(kind)) return;
    this.jobErrors.add(kind);
    const remedy = refusal ? REFUSALS[refusal].remedy : "It will go on trying.";
    this.logger.warn({}, `Redis at ${this.address} refuses the rebalancer (${messageOf(error)}). ${remedy}`);
  }

  script(name: ScriptName, keys: string[], args: (string | number)[]): Promise<string | null | undefined> {
    return this.attempt((client) => (client as unknown as Scripted)[name](keys.length, [...keys, ...args]), keys[0]);
  }

  /** Runs the script for each of several items, in one call where Redis allows it. */
  async scriptForEach(name: ScriptName, runs: readonly Run[]): Promise<(string | null | undefined)[]> {
    if (this.isSharded || runs.length < 2) return Promise.all(runs.map((run) => this.script(name, run.keys, run.args)));
    const keys = ([] as string[]).concat(...runs.map((run) => run.keys));
    // As one text, since ioredis takes longer over each argument than Redis does.
    const args = JSON.stringify(runs.map((run) => [run.keys.length, run.args.map(String)]));
    const replies = await this.attempt((client) =>
      (client as unknown as Scripted)[`${name}Repeated`](keys.length, [...keys, args]),
    );
    return replies ? JSON.parse(replies) : [];
  }

  /** `key` tells which node of a Cluster has to answer before the breaker closes again. */
  private async attempt<Reply>(
    send: (client: RedisClient) => Promise<Reply>,
    key?: string,
  ): Promise<Reply | undefined> {
    if (this.state !== "working") return undefined;
    const sentAt = idleClock();
    try {
      const reply = await send(this.client);
      if (this.slowReplies.note(sentAt)) this.trip(new Error(`replies take over ${SLOW_MS} ms`), key);
      return reply;
    } catch (error) {
      this.trip(error, key);
      return undefined;
    }
  }

  close(): void {
    this.state = "closed";
    clearTimeout(this.probeTimer);
    this.stopHeartbeat?.();
    this.client.disconnect();
    this.subscriber.disconnect();
  }

  /** A Redis that is out of memory refuses a subscription too. The heartbeat tries again, whatever the reason. */
  private readonly noteChannelError = (error: unknown): void => {
    if (!(error instanceof ReplyError) || this.channels === "denied") return;
    this.channels = refusalIn(error) === "NOPERM" ? "denied" : "failed";
    if (this.channels === "denied")
      this.logger.warn({}, `Redis at ${this.address} ${NO_CHANNELS.fault}. ${NO_CHANNELS.remedy}`);
  };

  private async tryChannelsAgain(): Promise<void> {
    try {
      await this.client.publish(this.keys.probe, "");
      await this.subscriber.subscribe(...this.listeners.keys());
      if (this.channels === "denied")
        this.logger.info({}, `Redis at ${this.address} now allows this user its channels.`);
      this.channels = "open";
    } catch (error) {
      this.noteChannelError(error);
    }
  }

  /** For a Redis that was away at the start, or has been changed since. Sales go on without it. */
  private reportWrongSettings(error: unknown): void {
    const advice = adviceOn(error);
    if (advice && advice !== this.lastAdvice) this.logger.error({}, `Redis at ${this.address} ${advice}`);
    this.lastAdvice = advice ?? this.lastAdvice;
  }

  private trip(error: unknown, key?: string): void {
    // Some hosted services spread keys over shards behind one address.
    if (messageOf(error).includes("CROSSSLOT")) this.isSharded = true;
    if (this.state !== "working") return;
    this.state = "tripped";
    this.trips += 1;
    const refusal = refusalIn(error);
    const { fault, remedy } = refusal
      ? REFUSALS[refusal]
      : {
          fault: `is not answering (${codeOf(error) ?? messageOf(error)})`,
          remedy: "If this lasts, check the Redis URL and the server.",
        };
    this.logger.warn({}, `Redis at ${this.address} ${fault}. Sales go on through MySQL's row locks. ${remedy}`);
    this.reportWrongSettings(error);
    this.probeLater(key === undefined ? this.keys.probe : `${key}:probe`);
  }

  private async probe(key: string): Promise<boolean> {
    if (this.client.status !== "ready") return false;
    const [sentAt, startedAt] = [idleClock(), performance.now()];
    // A write, since a full or read-only Redis still answers PING.
    const reply = await this.client.set(key, 1, "PX", PROBE_EVERY_MS).catch(() => null);
    if (reply === null && this.client instanceof Cluster && this.state !== "closed") this.client.refreshSlotsCache();
    this.slowReplies.note(sentAt);
    // By the real clock. In a busy process the idle one makes a slow Redis look quick, and the breaker would flap.
    return reply !== null && performance.now() - startedAt <= QUICK_AGAIN_MS;
  }

  private probeLater(key: string): void {
    const probeAgain = async (): Promise<void> => {
      const answered = await this.probe(key);
      if (this.state === "closed") return;
      if (!answered) return this.probeLater(key);
      this.state = "working";
      this.lastAdvice = undefined;
      this.logger.info({}, `Redis at ${this.address} is answering again.`);
    };
    this.probeTimer = withoutCaller(() => setTimeout(probeAgain, PROBE_EVERY_MS));
  }
}

/**
 * Asks every second, and reports each failure that follows another: one alone may be a pause of our own process.
 * Returns its stopper.
 */
function startHeartbeat(ask: () => Promise<unknown>, onSilence: (error: unknown) => void): () => void {
  let missed = false;
  const timer = setInterval(async () => {
    try {
      await ask();
      missed = false;
    } catch (error) {
      if (missed) onSilence(error);
      missed = true;
    }
  }, BEAT_EVERY_MS).unref();
  return () => clearInterval(timer);
}

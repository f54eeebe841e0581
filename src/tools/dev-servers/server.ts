export type ServerKind = "mysql" | "redis";

export type DevServer = {
  url: string;
  /** Where it came from, in words for the user. */
  source: string;
  /** False for a server that the user named. Such a server is never stopped or flushed, nor its URL shown. */
  ours: boolean;
  stop(): Promise<void>;
};

export type Environment = Readonly<Record<string, string | undefined>>;

/** What every way of finding a server is given. */
export type Search = {
  env: Environment;
  /** Where servers that run as local processes keep their data. */
  dataDir: string;
  /** Used where they are free. Otherwise, and by default, any free port is. */
  ports?: Record<ServerKind, number>;
  report(message: string): void;
  signal?: AbortSignal;
};

/** A way to run servers in a Docker engine. */
export type Containers = {
  isAvailable(): Promise<boolean>;
  start(kind: ServerKind): Promise<DevServer>;
};

import type { Logger } from "../platform/logger.js";

/** The user's logger runs inside timers and event handlers, where a throw or a rejection would end the process. */
export function guardLogger(logger: Logger): Logger {
  const guarded =
    (level: keyof Logger): Logger[keyof Logger] =>
    (details, message) => {
      const log = async (): Promise<void> => logger[level](details, message);
      // There is nowhere left to report it.
      log().catch(() => {});
    };
  return { info: guarded("info"), warn: guarded("warn"), error: guarded("error") };
}

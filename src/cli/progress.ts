import { SingleBar } from "cli-progress";

export type Progress = { advanceTo(done: number): void; stop(): void };

/** Work that is over sooner than this shows no progress. */
const QUIET_MS = 1000;

/** A bar on standard error, or a line every two seconds where that is no terminal. Without `total`, a count. */
export function startProgress(label: string, total?: number): Progress {
  const format = total === undefined ? `${label} {value}` : `${label} [{bar}] {value} of {total}`;
  const bar = new SingleBar({
    format,
    noTTYOutput: true,
    clearOnComplete: true,
    stopOnComplete: true,
    linewrap: true,
    gracefulExit: false,
  });
  const startedAt = performance.now();
  let showing = false;
  return {
    advanceTo(done) {
      if (showing) bar.update(done);
      else if (performance.now() - startedAt > QUIET_MS) {
        showing = true;
        bar.start(total ?? Number.MAX_SAFE_INTEGER, done);
      }
    },
    stop: () => bar.stop(),
  };
}

import { useEffect, useRef, useState } from "preact/hooks";

/** An answer that takes longer marks the last one as stale, long before the request gives up. */
const OVERDUE_MS = 2000;
const RETRY_MS = 1000;

/** `stale` says why `data` may no longer be true. It is null while all is well. */
export type Reading<Data> = { data: Data | undefined; stale: string | null };

const NOTHING_YET = { data: undefined, stale: null };
const restarts = new Set<() => void>();

/** After a change. What is under way is dropped, since it may be from before. */
export function readAgain(): void {
  for (const restart of restarts) restart();
}

/**
 * Reads again and again, one request at a time, and not while the tab is hidden. `subject` names what `read` reads, and
 * one subject's data is never shown for another. Undefined means "not yet". With `everyMs` null, it stops once it has data.
 */
export function usePoll<Data>(
  subject: string,
  everyMs: number | null,
  read: () => Promise<Data | undefined>,
): Reading<Data> {
  const [latest, setLatest] = useState<Reading<Data> & { subject: string }>({ ...NOTHING_YET, subject });
  const reader = useRef(read);
  reader.current = read;

  useEffect(() => {
    let [turn, timer] = [0, 0];
    let data: Data | undefined;
    const report = (stale: string | null): void => setLatest({ subject, data, stale });
    const cancel = (): void => {
      turn += 1;
      window.clearTimeout(timer);
    };

    async function restart(): Promise<void> {
      if (everyMs === null && data !== undefined) return;
      cancel();
      if (document.hidden) return report("The tab was hidden.");
      const [ownTurn, startedAt] = [turn, performance.now()];
      timer = window.setTimeout(() => report("No answer yet."), OVERDUE_MS);
      const outcome = await reader.current().then(
        (fresh) => ({ fresh }),
        (problem: Error) => ({ problem }),
      );
      if (ownTurn !== turn) return;
      window.clearTimeout(timer);
      if ("fresh" in outcome) data = outcome.fresh;
      report("problem" in outcome ? outcome.problem.message : null);
      timer = window.setTimeout(restart, startedAt + (everyMs ?? RETRY_MS) - performance.now());
    }

    void restart();
    restarts.add(restart);
    document.addEventListener("visibilitychange", restart);
    return () => {
      cancel();
      restarts.delete(restart);
      document.removeEventListener("visibilitychange", restart);
    };
  }, [subject, everyMs]);

  return latest.subject === subject ? latest : NOTHING_YET;
}

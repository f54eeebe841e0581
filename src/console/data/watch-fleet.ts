import { useMemo, useRef } from "preact/hooks";
import type { Fleet } from "stockgate";
import { get } from "./api.js";
import { usePoll } from "./poll.js";
import { type Member, type Moment, membersOf, momentOf, onlyItem, UNKNOWN } from "./traffic.js";

const SHOWN_SECONDS = 300;
const MAX_SKUS = 24;

export type Point = Moment & { seconds: number };

export type Watch = {
  stale: string | null;
  scope: Fleet["scope"] | null;
  /** The gateway that answered comes first. */
  members: Member[];
  points: Point[];
  /** The items that have been in demand since the page was opened, newest first. */
  skus: string[];
};

function withReading(before: Watch, fleet: Fleet, seconds: number): Watch {
  const members = membersOf(fleet, before.members);
  const newSkus = [...new Set(members.flatMap((member) => member.activeSkus))].filter(
    (sku) => !before.skus.includes(sku),
  );
  // A line from the fleet's figure to one process's would show a fall in sales that never happened.
  const moment = before.scope === fleet.scope ? momentOf(members) : UNKNOWN;
  const points = [...before.points, { ...moment, seconds }];
  return { stale: null, scope: fleet.scope, members, points, skus: [...newSkus, ...before.skus].slice(0, MAX_SKUS) };
}

/** The fleet's figures now and over the last five minutes, or those of one item. Any time without a reading is a gap. */
export function useFleet(sku?: string): Watch {
  const reading = usePoll("fleet", 1000, async () => {
    const fleet = await get<Fleet>("v1/fleet", { sku });
    return sku ? onlyItem(fleet, sku) : fleet;
  });
  const watch = useRef<Watch>({ stale: null, scope: null, members: [], points: [], skus: [] });
  // The gateway's time, carried on by a clock that is never set, since the browser's may be wrong.
  const origin = useRef<number | null>(null);

  return useMemo(() => {
    const { data, stale } = reading;
    const own = data?.gateways[0];
    if (!own) return { ...watch.current, stale };
    origin.current ??= Date.parse(own.at) - performance.now();
    const [before, seconds] = [watch.current, (origin.current + performance.now()) / 1000];
    const after = stale
      ? { ...before, stale, points: [...before.points, { ...UNKNOWN, seconds }] }
      : withReading(before, data, seconds);
    watch.current = { ...after, points: after.points.filter((point) => point.seconds > seconds - SHOWN_SECONDS) };
    return watch.current;
  }, [reading]);
}

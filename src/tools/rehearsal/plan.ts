/** A waiting room before the sale. */
export type QueuePlan = { walkAwayPercent: number; maxActive: number | null; absentAfterMs: number | null };

export type RehearsalPlan = {
  buyers: number;
  stock: number;
  shards: number | null;
  perUserLimit: number | null;
  concurrency: number;
  perSecond: number | null;
  payPercent: number;
  doubleClickPercent: number;
  holdMs: number;
  maxSeconds: number;
  seats: boolean;
  queue: QueuePlan | null;
};

export type Behaviour = { pays: boolean; doubleClicks: boolean; walksAway: boolean };

/** True for that share of all indexes, spread evenly but not in step with `userId % N`. */
function isAmong(percent: number, index: number, irrational: number): boolean {
  return ((index * irrational) % 1) * 100 < percent;
}

export function behaviourOf({ payPercent, doubleClickPercent, queue }: RehearsalPlan, index: number): Behaviour {
  return {
    pays: isAmong(payPercent, index, Math.SQRT2),
    doubleClicks: isAmong(doubleClickPercent, index, Math.E),
    walksAway: isAmong(queue?.walkAwayPercent ?? 0, index, Math.sqrt(3)),
  };
}

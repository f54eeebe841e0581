export type Point = { x: number; y: number };

/** A step of more than this many usual ones is an aisle, or a missing seat. */
const GAP = 1.5;
/** In a line, the next seat but one is farther than the next. Round a table for three it is as far, give or take. */
const ZIGZAG = 0.95;

const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

export const stepsOf = (points: readonly Point[]): number[] =>
  points.slice(1).map((point, at) => distance(points[at] as Point, point));

/** The lower one, since aisles only ever make steps longer. */
export function median(steps: readonly number[]): number {
  return steps.toSorted((a, b) => a - b)[(steps.length - 1) >> 1] ?? 0;
}

/** From one end of the row to the other. The order given is kept if it is no longer a walk, as round a table. */
export function alongRow<Seat extends Point>(seats: readonly Seat[]): readonly Seat[] {
  const farthestFrom = (from: Point): Seat =>
    seats.reduce((far, seat) => (distance(from, seat) > distance(from, far) ? seat : far));
  const end = farthestFrom(seats[0] as Seat);
  const start = farthestFrom(end);
  const progress = ({ x, y }: Point): number => x * (end.x - start.x) + y * (end.y - start.y);
  const straight = seats.toSorted((a, b) => progress(a) - progress(b));
  const walk = (order: readonly Seat[]): number => stepsOf(order).reduce((sum, step) => sum + step, 0);
  return walk(straight) < walk(seats) ? straight : seats;
}

/** For seats in order. A row's own spacing counts, unless it has too few seats side by side to show one. */
export function placesAlong(seats: readonly Point[], usualInSection: number): number[] {
  const steps = stepsOf(seats);
  const own = median(steps);
  const usual = steps.length > 1 && own < 2 * usualInSection ? own : usualInSection;
  const places = [1];
  for (const step of steps) places.push((places.at(-1) as number) + (step > GAP * usual ? 2 : 1));
  return places;
}

/** Whether seats that would count as together zigzag, as those on both sides of a table do. */
export function doublesBack(seats: readonly Point[], places: readonly number[]): boolean {
  const steps = stepsOf(seats);
  const areTogether = (at: number): boolean => places[at + 1] === (places[at] as number) + 1;
  return steps.some((step, at) => {
    if (!areTogether(at)) return false;
    const isMuchNearer = (seat: number, other: number): boolean =>
      other in seats && distance(seats[seat] as Point, seats[other] as Point) < ZIGZAG * step;
    return isMuchNearer(at, at + 2) || isMuchNearer(at + 1, at - 1);
  });
}

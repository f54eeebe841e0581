export type Point = { x: number; y: number };

/** A step of more than this many usual ones is an aisle, or a missing seat. */
const GAP = 1.5;
/** Seats are drawn by hand, so equal distances differ a little. */
const SLACK = 0.95;
const SEATS_AROUND = 12;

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

/** Whether seats that would count as together zigzag, or lie diagonally, as those on both sides of a table do. */
export function doublesBack(seats: readonly Point[], places: readonly number[]): boolean {
  return stepsOf(seats).some((step, at) => {
    if (places[at + 1] !== (places[at] as number) + 1) return false;
    const [from, to, before, after] = [seats[at] as Point, seats[at + 1] as Point, seats[at - 1], seats[at + 2]];
    const isNearer = (seat: Point, other?: Point): boolean =>
      other !== undefined && distance(seat, other) < SLACK * step;
    const isBetween = (other: Point): boolean =>
      other !== from && other !== to && SLACK * Math.hypot(distance(from, other), distance(to, other)) < step;
    const around = seats.slice(Math.max(0, at - SEATS_AROUND), at + SEATS_AROUND);
    return isNearer(from, after) || isNearer(to, before) || around.some(isBetween);
  });
}

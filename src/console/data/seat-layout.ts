import type { Unit } from "stockgate";

/** `index` is the seat's place in the plan, and so its bit. `x` and `y` are in seats' widths from the top left. */
export type Spot = { index: number; x: number; y: number };
/** A name, above the point `x`, `y`, with the room that it has. */
type Label = { text: string; x: number; y: number; width: number; height: number };
export type Layout = { spots: Spot[]; labels: Label[]; width: number; height: number };

const GAP = 2;
const SEATS_TO_SAMPLE = 50;

function grouped(units: readonly Unit[], indexes: readonly number[], field: "section" | "row"): Map<string, number[]> {
  const groups = new Map<string, number[]>();
  for (const index of indexes) {
    const name = units[index]?.[field] ?? "";
    if (!groups.get(name)?.push(index)) groups.set(name, [index]);
  }
  return groups;
}

export const sectionsOf = (units: readonly Unit[]): Map<string, number[]> =>
  grouped(units, [...units.keys()], "section");

// Spreading 500,000 arguments would overflow the stack.
const least = (values: number[]): number => values.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
const most = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), Number.NEGATIVE_INFINITY);

function framed(spots: Spot[], scale = 1): Layout {
  const [left, top] = [least(spots.map(({ x }) => x)), least(spots.map(({ y }) => y))];
  const moved = spots.map(({ index, x, y }) => ({ index, x: (x - left) / scale, y: (y - top) / scale }));
  const [width, height] = [most(moved.map(({ x }) => x)) + 1, most(moved.map(({ y }) => y)) + 1];
  return { spots: moved, labels: [], width, height };
}

/** A plan's coordinates have no unit, so the usual distance to the nearest seat is taken for a seat's width. */
function byCoordinates(spots: Spot[]): Layout {
  const step = Math.ceil(spots.length / SEATS_TO_SAMPLE);
  const nearest = spots
    .filter((_, at) => at % step === 0)
    .map((spot) => least(spots.map(({ x, y }) => Math.max(Math.abs(x - spot.x), Math.abs(y - spot.y)) || Infinity)))
    .sort((a, b) => a - b);
  return framed(spots, nearest[nearest.length >> 1]);
}

/** Each row is a line, with its aisles. Seats without places, and rows far longer than the rest, are wrapped. */
function byRows(units: readonly Unit[], indexes: number[], aspect: number): Layout {
  const longest = Math.max(40, Math.ceil(Math.sqrt(indexes.length * aspect) * 1.5));
  const spots: Spot[] = [];
  let line = 0;
  for (const row of grouped(units, indexes, "row").values()) {
    const places = row.map((index) => units[index]?.place ?? Number.NaN);
    const fits = most(places) - least(places) < longest;
    const first = most(places) < longest ? 0 : least(places);
    for (const [at, index] of row.entries()) {
      const x = fits ? (places[at] as number) - first : at % longest;
      spots.push({ index, x, y: line + (fits ? 0 : Math.floor(at / longest)) });
    }
    line += fits ? 1 : Math.ceil(row.length / longest);
  }
  return framed(spots);
}

/** Sets the blocks side by side, and starts a new line of them at `width`. */
function shelved(blocks: [name: string, block: Layout][], width: number): Layout {
  const all: Layout = { spots: [], labels: [], width: 0, height: 0 };
  const labelHeight = Math.max(1.5, width / 55);
  let [left, top] = [0, 0];
  for (const [text, block] of blocks) {
    if (left > 0 && left + block.width > width) [left, top] = [0, all.height + GAP / 2];
    const seatsTop = top + (text ? labelHeight : 0);
    if (text) all.labels.push({ text, x: left, y: seatsTop, width: block.width, height: labelHeight });
    for (const { index, x, y } of block.spots) all.spots.push({ index, x: left + x, y: seatsTop + y });
    all.width = Math.max(all.width, left + block.width);
    all.height = Math.max(all.height, seatsTop + block.height);
    left += block.width + GAP;
  }
  return all;
}

/** By the plan's coordinates if every seat has them, and else section by section, in about the shape `aspect`. */
export function layOut(units: readonly Unit[], indexes: number[], aspect: number): Layout {
  const spots = indexes.map((index) => ({ index, x: units[index]?.x ?? Number.NaN, y: units[index]?.y ?? Number.NaN }));
  if (spots.every(({ x, y }) => Number.isFinite(x + y))) {
    const layout = byCoordinates(spots);
    if (layout.width * layout.height > 1) return layout;
  }
  const blocks = Array.from(grouped(units, indexes, "section"), ([name, seats]): [string, Layout] => [
    name,
    byRows(units, seats, aspect),
  ]);
  const area = blocks.reduce((total, [, { width, height }]) => total + (width + GAP) * (height + GAP), 0);
  return shelved(blocks, Math.sqrt(area * aspect) * 1.15);
}

import type { UnitInput } from "../seats/new-units.js";

const SECTIONS = ["Left", "Centre", "Right"];
const AISLE_WIDTH = 2;

/** A hall that is twice as wide as it is deep, with two aisles. The nearer the middle of the stage, the better a seat. */
export function hallOf(seats: number): UnitInput[] {
  const sectionWidth = Math.ceil(Math.sqrt(2 * seats) / SECTIONS.length);
  const width = sectionWidth * SECTIONS.length;
  return Array.from({ length: seats }, (_, index) => {
    const [y, column] = [Math.floor(index / width), index % width];
    const section = Math.floor(column / sectionWidth);
    return {
      id: `${y + 1}-${column + 1}`,
      section: SECTIONS[section],
      row: String(y + 1),
      place: column + 1,
      rank: Math.round(10 * Math.hypot(column - (width - 1) / 2, y)),
      x: column + section * AISLE_WIDTH,
      y,
    };
  });
}

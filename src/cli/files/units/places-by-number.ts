export const NUMBERINGS = ["consecutive", "odd-even"] as const;
export type Numbering = (typeof NUMBERINGS)[number];

/** `12a` is number 12 with the letter "a". */
export type SeatNumber = { number: number; letters: string };

/** The row's name may come first, as in "A12". Null for anything that has no order of its own. */
export function parseSeatNumber(seat: string, row: string | null | undefined): SeatNumber | null {
  const hasRow = row && seat.startsWith(row) && (/\D$/.test(row) || seat[row.length] === "-");
  const [, digits, letters = ""] = /^[ -]?(\d{1,9}) ?([a-z]*)$/i.exec(hasRow ? seat.slice(row.length) : seat) ?? [];
  return digits && !seat.startsWith("-") ? { number: Number(digits), letters: letters.toLowerCase() } : null;
}

/** Why the numbers of a row, in the order listed, do not show which seats are neighbours. Null if they do. */
export function doubtAbout(seats: readonly SeatNumber[]): string | null {
  const numbers = seats.map(({ number }) => number);
  const steps = numbers.slice(1).map((number, at) => Math.abs(number - (numbers[at] as number)));
  const goesByTwos = steps.some((step, at) => step === 2 && steps[at + 1] === 2);
  const changesSideOnce =
    steps.filter((step) => step % 2 === 1).length === 1 && steps.filter((step) => step === 2).length > 1;
  if (goesByTwos || changesSideOnce) {
    return (
      "The seats of this row go by twos. Pass --numbering odd-even if 1 is next to 3 and an aisle parts odd from even, " +
      "or --numbering consecutive if 1 is next to 2."
    );
  }
  const all = new Set(numbers);
  const stand = seats.find(({ number, letters }) => letters && !all.has(number + 1) && all.has(number + 2));
  if (!stand) return null;
  const [seat, missing] = [`${stand.number}${stand.letters}`, stand.number + 1];
  return (
    `This row has ${seat} and no ${missing}, so ${seat} may stand for ${missing}, or an aisle may follow it. ` +
    "Give each seat a place as well, or pass --numbering consecutive for an aisle."
  );
}

/** A place for each seat, in the order given. Two seats of one number get one place. */
export function placesByNumber(seats: readonly SeatNumber[], numbering: Numbering): number[] {
  if (numbering === "consecutive") return inOrder(seats);
  const sideOf = (parity: number): number[] =>
    inOrder(
      seats.flatMap((seat) => (seat.number % 2 === parity ? { ...seat, number: Math.ceil(seat.number / 2) } : [])),
    );
  const [even, odd] = [sideOf(0), sideOf(1)];
  // The odd side runs down to the aisle, and the even side up from it.
  const aisle = odd.reduce((most, place) => Math.max(most, place), 0) + 1;
  let [odds, evens] = [0, 0];
  return seats.map(({ number }) => (number % 2 === 1 ? aisle - (odd[odds++] ?? 0) : aisle + 1 + (even[evens++] ?? 0)));
}

/** A seat's place is its number, moved up by the lettered seats before it. */
function inOrder(seats: readonly SeatNumber[]): number[] {
  const sorted = [...seats.entries()].sort(([, a], [, b]) => a.number - b.number || a.letters.localeCompare(b.letters));
  const places: number[] = [];
  let [shift, previous]: [number, SeatNumber?] = [0];
  for (const [at, seat] of sorted) {
    if (seat.number === previous?.number && seat.letters !== previous.letters) shift += 1;
    places[at] = seat.number + shift;
    previous = seat;
  }
  return places;
}

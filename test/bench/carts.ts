export const ITEMS = 10_000;

let total = 0;
const CUMULATIVE = Array.from({ length: ITEMS }, (_, rank) => (total += 1 / (rank + 1)));

function popularItem() {
  const point = Math.random() * total;
  let [low, high] = [0, ITEMS - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (CUMULATIVE[middle] < point) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One to three different items, by Zipf's law with an exponent of 1, in order of id. */
export function zipfCart(index) {
  const items = new Set();
  while (items.size <= index % 3) items.add(popularItem());
  return [...items].sort((a, b) => a - b);
}

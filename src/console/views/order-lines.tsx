import type { VNode } from "preact";
import type { ReservationLine } from "stockgate";

/** Above this many seats, choosing one is likelier than choosing nearly all. */
const MOST_SEATS_TICKED = 6;

export const leftOf = ({ quantity, refunded, transferred = 0 }: ReservationLine): number =>
  quantity - refunded - transferred;

/** What the operator has chosen in these lines' fields. */
export function chosenLines(
  lines: ReservationLine[],
  form: FormData,
): { sku: string; quantity: number; units?: string[] }[] {
  return lines
    .map((line, at) => {
      const [{ sku, units }, given] = [line, form.getAll(`line ${at}`).map(String)];
      // A family ticket has several seats for each unit.
      return units
        ? { sku, quantity: (given.length * leftOf(line)) / units.length, units: given }
        : { sku, quantity: Number(given[0]) };
    })
    .filter(({ quantity }) => quantity > 0);
}

function tickAll({ currentTarget }: { currentTarget: HTMLInputElement }): void {
  for (const box of currentTarget.closest("fieldset")?.querySelectorAll("input") ?? [])
    box.checked = currentTarget.checked;
}

export function LineField({ line, name }: { line: ReservationLine; name: string }): VNode {
  if (!line.units) {
    return (
      <label>
        Units of {line.sku}
        <input name={name} type="number" min={0} max={leftOf(line)} defaultValue={leftOf(line)} required />
      </label>
    );
  }
  const isFew = line.units.length <= MOST_SEATS_TICKED;
  return (
    <fieldset>
      <legend>Seats of {line.sku}</legend>
      {!isFew && (
        <label class="check">
          <input type="checkbox" onChange={tickAll} /> All {line.units.length} seats
        </label>
      )}
      {line.units.map((unit) => (
        <label key={unit} class="check">
          <input name={name} type="checkbox" value={unit} defaultChecked={isFew} /> {unit}
        </label>
      ))}
    </fieldset>
  );
}

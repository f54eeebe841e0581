import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Availability, Unit, UnitPlan } from "stockgate";
import { send, url } from "../data/api.js";
import { type Reading, usePoll } from "../data/poll.js";
import { sectionsOf } from "../data/seat-layout.js";
import { Card, Empty, Loaded } from "../parts/card.js";
import { count } from "../parts/format.js";
import { isFree, type Picking, SeatCanvas } from "../parts/seat-canvas.js";

type Choice = { section: string | undefined; onSection(section: string): void; picking?: Picking };

/** The browser keeps these replies, and asks by their ETags whether they have changed. */
const revalidated = <Reply,>(path: string): Promise<Reply> => send({ path, cache: "no-cache" });

function SeatMap({ units, bits, section, onSection, picking }: Choice & Seating): VNode {
  const free = useMemo(() => Uint8Array.from(atob(bits), (byte) => byte.charCodeAt(0)), [bits]);
  const sections = useMemo(() => [...sectionsOf(units)].filter(([name]) => name), [units]);
  const chosen = sections.find(([name]) => name === section);
  const seats = useMemo(() => chosen?.[1] ?? [...units.keys()], [chosen, units]);
  const freeIn = (indexes: number[]): number => indexes.reduce((sum, index) => sum + Number(isFree(free, index)), 0);
  const freeNow = useMemo(() => freeIn(seats), [seats, free]);
  const [freeText, takenText] = [`${count(freeNow)} free`, `${count(seats.length - freeNow)} not on sale`];
  return (
    <>
      <div class="tools">
        {sections.length > 0 && (
          <select
            aria-label="Section"
            value={chosen?.[0] ?? ""}
            onChange={(event) => onSection(event.currentTarget.value)}
          >
            <option value="">All sections</option>
            {sections.map(([name]) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        )}
        <p class="legend">
          <span class="free">{freeText}</span>
          <span class="taken">{takenText}</span>
        </p>
      </div>
      <SeatCanvas
        units={units}
        seats={seats}
        free={free}
        picking={picking}
        label={`Seat map: ${freeText}, ${takenText}`}
      />
    </>
  );
}

type Seating = { units: Unit[]; bits: string };

export function useSeating(sku: string): Reading<Seating> {
  const bits = usePoll(sku, 1000, () => revalidated<Availability>(url`v1/items/${sku}/availability`));
  const version = bits.data?.version;
  // A bitmap means something only with the plan that has its version.
  const plan = usePoll(`${version} ${sku}`, null, async () => {
    if (!version) return undefined;
    const found = await revalidated<UnitPlan>(url`v1/items/${sku}/units`);
    return found.version === version ? found : undefined;
  });
  const data = plan.data && bits.data && { units: plan.data.units, bits: bits.data.free };
  return { data, stale: bits.stale ?? plan.stale };
}

export function SeatsOf({ reading, ...choice }: Choice & { reading: Reading<Seating> }): VNode {
  return (
    <Loaded reading={reading}>
      {(seating) => (seating.units.length > 0 ? <SeatMap {...seating} {...choice} /> : <Empty>It has no seats.</Empty>)}
    </Loaded>
  );
}

export function Seats({ sku, ...choice }: Choice & { sku: string }): VNode {
  const reading = useSeating(sku);
  return (
    <Card title="Seats" stale={reading.stale}>
      <SeatsOf reading={reading} {...choice} />
    </Card>
  );
}

import type { Attributed } from "../domain/attribution.js";
import type * as inputs from "../domain/inputs.js";

// A program may read `quantity` and `stock` from the types that it builds its inputs in, so in these they are required.
// The calls themselves take the wider requests, where named units can stand in their place.

export type ReserveRequest = inputs.ReserveInput;
export type RefundRequest = inputs.RefundInput;
export type CreateItemRequest = inputs.CreateItemInput & Attributed;
export type AdjustRequest = inputs.AdjustInput;

type Counted<Line> = Line & { quantity: number };

export type ReserveInput = Omit<ReserveRequest, "lines"> & { lines: Counted<inputs.Line>[] };
export type RefundInput = Omit<RefundRequest, "lines"> & {
  lines?: Counted<NonNullable<RefundRequest["lines"]>[number]>[] | null | undefined;
};
export type CreateItemInput = CreateItemRequest & { stock: number };
export type AdjustInput = AdjustRequest & { delta: number };

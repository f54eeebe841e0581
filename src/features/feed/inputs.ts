import type { z } from "zod";
import { CURSOR_RULE, fields, list, name, pageSize, period, text } from "../../ledger/values.js";
export const eventPaging = fields({ after: text(/^\d{1,15}$/, CURSOR_RULE).nullish(), limit: pageSize.nullish() });

export const eventType = text(/^[a-z_]+\.[a-z_]+$/, "an event's type, such as reservation.confirmed");

export const eventTypes = list(eventType, 1, 100);

export const listEventsQuery = eventPaging.extend({ ...period, types: eventTypes.nullish(), sku: name.nullish() });

export type EventPaging = z.output<typeof eventPaging>;

export type ListEventsQuery = z.output<typeof listEventsQuery>;

import type { VNode } from "preact";
import type { Event } from "stockgate";
import { get, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Loaded } from "../parts/card.js";
import { time } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import { describeLines } from "./orders.js";

type Lines = { sku: string; quantity: number; units?: string[] }[];
type Told = { lines?: Lines; previousLines?: Lines; restock?: boolean } & Partial<
  Record<"paymentId" | "expiresAt" | "actor" | "reason", string | null>
>;

const seatsIn = (lines: Lines): string => lines.flatMap(({ units = [] }) => units).join(", ");

function detailsOf({ lines, previousLines, paymentId, expiresAt, restock }: Told): string {
  return [
    lines && describeLines(lines),
    lines && seatsIn(lines),
    previousLines && `in place of ${seatsIn(previousLines) || describeLines(previousLines)}`,
    paymentId && `payment ${paymentId}`,
    expiresAt && `until ${time(expiresAt)}`,
    restock !== undefined && (restock ? "back on sale" : "not back on sale"),
  ]
    .filter(Boolean)
    .join(" · ");
}

const EVENTS: Column<Event>[] = [
  ["When", ({ at }) => time(at)],
  ["What", ({ type }) => type.replace("reservation.", "").replaceAll("_", " ")],
  ["Details", ({ data }) => detailsOf(data)],
  ["Who and why", ({ data: { actor, reason } }) => [actor, reason].filter(Boolean).join(": ") || "–"],
];

export function History({ id }: { id: string }): VNode {
  const reading = usePoll(id, 5000, () => get<{ events: Event[] }>(url`v1/reservations/${id}/history`));
  return (
    <Card title="History" stale={reading.stale}>
      <Loaded reading={reading}>
        {({ events }) => <Table rows={events} columns={EVENTS} empty="Its events have been pruned." />}
      </Loaded>
    </Card>
  );
}

import type { VNode } from "preact";
import { type Member, momentOf } from "../data/traffic.js";
import { Card, type Label, Pill } from "../parts/card.js";
import { count, duration, rate } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import { Health } from "./health.js";
import { scopeOf } from "./traffic.js";
import type { ViewProps } from "./view.js";

const STATES: Record<Member["state"], Label> = {
  live: ["good", "Live"],
  silent: ["bad", "Silent"],
  closed: ["plain", "Closed"],
};

const nameOf = ({ host, pid }: Member): string => `${host}, process ${pid}`;

const whileLive =
  (cell: (member: Member) => string) =>
  (member: Member): string =>
    member.state === "live" ? cell(member) : "–";

export function FleetView({ watch }: ViewProps): VNode {
  const { members, scope, stale } = watch;
  const columns: Column<Member>[] = [
    [
      "Gateway",
      (member) => (
        <>
          {nameOf(member)} {member === members[0] && <small>serves this page</small>}
        </>
      ),
    ],
    ["State", ({ state }) => <Pill label={stale ? ["plain", "Unknown"] : STATES[state]} />],
    ["Owns", whileLive(({ ownedSkus }) => ownedSkus.join(", ") || "–")],
    ["Sales per second", (member) => rate(momentOf([member]).sales), "number"],
    ["p99", (member) => duration(momentOf([member]).p99Ms), "number"],
    ["Calls under way", whileLive(({ queues }) => count(Object.values(queues).reduce((a, b) => a + b))), "number"],
    ["Calls forwarded", ({ forwardedCalls }) => count(forwardedCalls), "number"],
    ["Up for", whileLive(({ uptimeMs }) => duration(uptimeMs)), "number"],
  ];
  return (
    <>
      <Card title="Gateways" stale={stale} note={scopeOf(watch)}>
        {scope === "process" && (
          <p class="quiet">Gateways find each other through Redis. Without it, this page shows one process.</p>
        )}
        <Table rows={members} columns={columns} />
      </Card>
      <Health watch={watch} />
    </>
  );
}

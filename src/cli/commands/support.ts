import type { Command } from "commander";
import { unknownReservation } from "../../features/sales/refusals.js";
import type { OwedLine } from "../../features/sales/types.js";
import type { Match, PayBack } from "../../features/support/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import type { Attributed, Event } from "../../ledger/events.js";
import { addAttribution, collect } from "../flags.js";
import { withoutSecrets } from "../reservation-units.js";
import { UsageError } from "../settings.js";
import { describe, type JsonOption, linesOf, showPage, showResult } from "../show.js";
import { printable, printJson, table } from "../terminal.js";
import { everyPage, withGateway } from "../with-gateway.js";

function historyTable(events: readonly Event[]): string {
  return table(
    ["at", "event", "units", "payment", "by", "why"],
    events.map(({ at, type, data }) => [
      at,
      type.replace("reservation.", ""),
      linesOf(data as Parameters<typeof linesOf>[0]),
      ...[data.paymentId, data.actor, data.reason].map((value) => String(value ?? "")),
    ]),
  );
}

function owedIn({ lines }: Pick<PayBack, "lines">): string {
  return lines
    .map(({ sku, quantity, cancelled, share }) => `${quantity} × ${sku}${share ? ` (the share of ${cancelled})` : ""}`)
    .join(", ");
}

function showMatch({ matchedBy, reservation, history, toPayBack }: Match): string {
  const owed = toPayBack.map(({ paymentId, cause }) =>
    printable(`To pay back: ${paymentId ?? "its payment"} (${cause})`),
  );
  const events = history.length > 0 ? historyTable(history) : "Its events have been pruned.";
  return [`Found by ${matchedBy.join(" and ")}:`, describe(reservation), events, ...owed].join("\n");
}

function payBackTable(payments: readonly PayBack[]): string {
  return table(
    ["payment", "cause", "since", "reservation", "user", "owed for"],
    payments.map(({ paymentId, cause, since, reservation, lines }) => {
      return [paymentId ?? "", cause, since, reservation.id, reservation.userId, owedIn({ lines })];
    }),
  );
}

export function addSupportCommands(reservations: Command): void {
  reservations
    .command("find <text>")
    .description("show what happened and who did it, from a user, key, payment or reservation id")
    .action((text: string, { json }: JsonOption) =>
      withGateway(async (gateway) => {
        const found = await gateway.reservations.find(text);
        for (const match of found.matches) match.reservation = withoutSecrets(match.reservation);
        if (found.matches.length === 0) process.exitCode = 1;
        if (json) return printJson(found);
        showPage(found.matches, null, (matches) => matches.map(showMatch).join("\n\n"));
        if (found.more) console.log("There are older ones, which `reservations list` shows.");
      }),
    );

  reservations
    .command("history <id>")
    .description("show a reservation's events, oldest first")
    .action((id: string, { json }: JsonOption) =>
      withGateway(async (gateway) => {
        const events = await gateway.reservations.history(id);
        if (!events) showResult(unknownReservation(), { json });
        else if (json) printJson({ events });
        else showPage(events, null, historyTable);
      }),
    );

  reservations
    .command("to-pay-back")
    .description("list every payment that has no sale behind it")
    .action(({ json }: JsonOption) =>
      withGateway(async (gateway) => {
        const payments: PayBack[] = [];
        for await (const page of everyPage(gateway.reservations.toPayBack)) {
          for (const payment of page.payments) payment.reservation = withoutSecrets(payment.reservation);
          // Drawing a table takes time by the square of its rows.
          if (json) payments.push(...page.payments);
          else showPage(page.payments, null, payBackTable);
        }
        if (json) printJson({ payments });
      }),
    );

  addAttribution(reservations.command("settle <id>").description("note that a payment has been paid back"))
    .option("--payment <id>", "a second payment (default: the reservation's own)")
    .option("--cancelled <sku>", "only what the cancellation of this item owes; repeat for more", collect)
    .action((id: string, { payment, cancelled, json, ...by }: SettleFlags) =>
      withGateway(async (gateway) => {
        const lines = cancelled && (await owedFor(gateway, id, cancelled));
        showResult(await gateway.reservations.settle(id, { ...by, paymentId: payment, lines }), { json });
      }),
    );
}

type SettleFlags = JsonOption & Attributed & { payment?: string; cancelled?: string[] };

async function owedFor(gateway: Gateway, id: string, skus: readonly string[]): Promise<OwedLine[]> {
  const { matches } = await gateway.reservations.find(id);
  const owed = matches.find(({ matchedBy }) => matchedBy.includes("id"))?.toPayBack.flatMap(({ lines }) => lines) ?? [];
  const unknown = skus.find((sku) => !owed.some(({ cancelled }) => cancelled === sku));
  if (unknown !== undefined)
    throw new UsageError(`Nothing is owed on this reservation for a cancellation of "${unknown}".`);
  return owed.filter(({ cancelled }) => cancelled && skus.includes(cancelled));
}

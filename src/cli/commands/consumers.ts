import type { Command } from "commander";
import type { ConsumerId, ConsumerStatus, SetAsideEvent } from "../../features/feed/consumers.js";
import type { Gateway } from "../../gateway/gateway.js";
import { type JsonOption, showPage } from "../show.js";
import { printable, printJson, table } from "../terminal.js";
import { everyPage, withGateway } from "../with-gateway.js";
import { count } from "../words.js";

const JSON_OPTION = ["--json", "print the result as JSON"] as const;

function statusTable(statuses: ConsumerStatus[]): string {
  return table(
    ["kind", "name", "cursor", "behind", "lag, s", "failures", "set aside", "last failure"],
    statuses.map(({ kind, name, cursor, behind, lagMs, failures, setAside, lastFailure }) => {
      const failure = lastFailure ? `${lastFailure.at} ${lastFailure.message}` : "";
      return [kind, name, cursor, behind, Math.round(lagMs / 1000), failures, setAside, failure];
    }),
  );
}

async function listWebhooks(gateway: Gateway, { json }: JsonOption): Promise<void> {
  const webhooks = (await gateway.consumers.list()).filter(({ kind }) => kind === "webhook");
  const setAside: (SetAsideEvent & { webhook: string })[] = [];
  for (const { name } of webhooks) {
    for await (const page of everyPage((query) => gateway.webhooks.listSetAside(name, query))) {
      setAside.push(...page.setAside.map((entry) => ({ webhook: name, ...entry })));
    }
  }
  if (json) return printJson({ webhooks, setAside });
  showPage(webhooks, null, statusTable);
  if (setAside.length === 0) return;
  const rows = setAside.map(({ webhook, event, at, reason, resending }) => {
    const subject = event.reservationId ?? event.sku ?? "";
    return [webhook, event.id, event.type, subject, at, resending ? "Being sent again." : reason];
  });
  console.log(table(["webhook", "event", "type", "about", "set aside", "why"], rows));
}

function addRemove(parent: Command, kind: ConsumerId["kind"]): void {
  parent
    .command("remove <name>")
    .description(`forget a ${kind} that is no longer used`)
    .option(...JSON_OPTION)
    .action((name: string, { json }: JsonOption) =>
      withGateway(async (gateway) => {
        const result = await gateway.consumers.remove(name, kind);
        if (!result.removed) process.exitCode = 1;
        if (json) printJson(result);
        else console.log(printable(result.removed ? `Removed ${name}.` : `There is no ${kind} named ${name}.`));
      }),
    );
}

export function addConsumerCommands(program: Command): void {
  const consumers = program.command("consumers").description("see who reads the event feed");
  consumers
    .command("list")
    .description("show how far behind each consumer and webhook is")
    .option(...JSON_OPTION)
    .action(({ json }: JsonOption) =>
      withGateway(async (gateway) => {
        const statuses = await gateway.consumers.list();
        if (json) printJson({ consumers: statuses });
        else showPage(statuses, null, statusTable);
      }),
    );
  addRemove(consumers, "consumer");

  const webhooks = program.command("webhooks").description("see and resend the events that webhooks have set aside");
  webhooks
    .command("list")
    .description("show each webhook, and the events that it has set aside")
    .option(...JSON_OPTION)
    .action((options: JsonOption) => withGateway((gateway) => listWebhooks(gateway, options)));
  webhooks
    .command("resend <name> [event-id...]")
    .description("have these events, or all that are set aside, sent again")
    .option(...JSON_OPTION)
    .action((name: string, ids: string[], { json }: JsonOption) =>
      withGateway(async (gateway) => {
        const result = await gateway.webhooks.resend(name, { ids: ids.length > 0 ? ids : null });
        if (result.resending < Math.max(1, new Set(ids).size)) process.exitCode = 1;
        if (json) printJson(result);
        else
          console.log(`Found ${count(result.resending, "event")} set aside, for the webhook's process to send again.`);
      }),
    );
  addRemove(webhooks, "webhook");
}

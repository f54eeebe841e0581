import { type Command, Option } from "commander";
import type {
  CreateQueueInput,
  ListEntriesQuery,
  ListQueuesQuery,
  UpdateQueueInput,
} from "../../features/queues/inputs.js";
import { unknownEntry, unknownQueue } from "../../features/queues/refusals.js";
import type { Entry, EntryResult, Queue, QueueResult } from "../../features/queues/types.js";
import { ENTRY_STATES } from "../../features/queues/types.js";
import type { Units } from "../../ledger/item.js";
import { addAttribution, addPaging, changesOf, collect, collectLine, integer } from "../flags.js";
import { describeFields, type JsonOption, showPage, showResult } from "../show.js";
import { printJson, table } from "../terminal.js";
import { withGateway } from "../with-gateway.js";
import { runQueueAudit } from "./reports.js";

const CLEARABLE = [
  "starts-at",
  "ends-at",
  "grant-ms",
  "max-active",
  "absent-after-ms",
  "return-url",
  "locale",
  "title",
];

type Settings = UpdateQueueInput & JsonOption;
type Creation = Settings & Pick<CreateQueueInput, "grants"> & { sku: string[] };

function addSettings(command: Command): Command {
  return addAttribution(command)
    .option("--starts-at <time>", "people may join earlier, and the queue guards and grants from then on")
    .option("--draw-at <time>", "put those who join before then in a random order; such as 2030-01-31T09:00:00+01:00")
    .option("--ends-at <time>", "from then on the queue guards nothing")
    .option("--grant-ms <ms>", "how long a turn or a hold lasts", integer)
    .option("--max-active <count>", "the most turns or holds that are open at once", integer)
    .option("--absent-after-ms <ms>", "pass over an entry that is not polled for so long; 0 for never", integer)
    .option("--return-url <url>", "where the buyer's page goes when the turn comes")
    .option("--locale <tag>", "the language of the buyer's page, such as de (default: the browser's)")
    .option("--title <text>", "the heading of the buyer's page (default: the queue's name)")
    .option("--strict", "in a waiting list, nobody passes an entry that does not fit");
}

export function addQueueCommands(program: Command): void {
  const queues = program.command("queues").description("run waiting rooms, raffles, presales and waiting lists");

  addSettings(
    queues
      .command("create <name>")
      .description("put items under a queue")
      .requiredOption("--sku <sku>", "an item to guard; repeat for more", collect)
      .addOption(
        new Option("--grants <kind>", "turn for a waiting room, hold for a waiting list")
          .choices(["turn", "hold"])
          .makeOptionMandatory(),
      ),
  ).action((name: string, { json, sku: skus, ...input }: Creation) =>
    withGateway(async (gateway) => showChange(await gateway.queues.create({ ...input, name, skus }), { json })),
  );

  queues
    .command("get <name>")
    .description("show a queue, its counts and its draw")
    .action((name: string, options: JsonOption) =>
      withGateway(async (gateway) => {
        const queue = await gateway.queues.get(name);
        if (queue) showFound(queue, options);
        else showResult(unknownQueue(name), options);
      }),
    );

  addPaging(queues.command("list").description("list queues in order of name")).action(list);

  addSettings(queues.command("update <name>").description("change a queue's settings, while people wait too"))
    .option("--no-strict", "let smaller entries pass again")
    .addOption(new Option("--clear <setting...>", "go back to the default").choices(CLEARABLE))
    .action((name: string, { json, clear = [], actor, reason, ...given }: Settings & { clear?: string[] }) => {
      const changes = changesOf(given, clear, "queues update");
      return withGateway(async (gateway) =>
        showChange(await gateway.queues.update(name, { ...changes, actor, reason }), { json }),
      );
    });

  queues
    .command("join <name> <user>")
    .description("give a user a place")
    .option("--line <sku=quantity>", "what the user waits for in a waiting list; repeat for more", collectLine)
    .action((name: string, userId: string, { line: lines, json }: JsonOption & { line?: Units[] }) =>
      withGateway(async (gateway) => showChange(await gateway.queues.join(name, { userId, lines }), { json })),
    );

  addPaging(queues.command("entries <name>").description("list a queue's entries in their order"))
    .addOption(new Option("--state <state>", "only those in this state").choices(ENTRY_STATES))
    .action(listEntries);

  queues
    .command("entry <name> <user>")
    .description("show a user's entry; a waiting room takes this as a sign that the user is there")
    .action((name: string, userId: string, options: JsonOption) =>
      withGateway(async (gateway) => {
        const entry = await gateway.queues.entry(name, userId);
        if (entry) showFound(entry, options);
        else showResult((await gateway.queues.get(name)) ? unknownEntry(name) : unknownQueue(name), options);
      }),
    );

  queues
    .command("leave <name> <user>")
    .description("give up a user's place, turn or hold")
    .action((name: string, userId: string, options: JsonOption) =>
      withGateway(async (gateway) => showChange(await gateway.queues.leave(name, userId), options)),
    );

  queues
    .command("audit")
    .description("check queues' counts against their entries")
    .argument("[name...]", "the queues (default: all)")
    .action(runQueueAudit);

  for (const command of queues.commands) command.option("--json", "print the result as JSON");
}

function list({ json, ...query }: ListQueuesQuery & JsonOption): Promise<void> {
  return withGateway(async (gateway) => {
    const page = await gateway.queues.list(query);
    if (json) printJson(page);
    else showPage(page.queues, page.next, queueTable);
  });
}

function listEntries(name: string, { json, ...query }: ListEntriesQuery & JsonOption): Promise<void> {
  return withGateway(async (gateway) => {
    const page = await gateway.queues.entries(name, query);
    if (!page) showResult(unknownQueue(name), { json });
    else if (json) printJson(page);
    else showPage(page.entries, page.next, entryTable);
  });
}

function entryTable(entries: readonly Entry[]): string {
  return table(
    ["user", "state", "position", "waits for", "reservation"],
    entries.map(({ userId, state, position, reason, reservationId }) => {
      return [userId, state, position ?? "", reason ?? "", reservationId ?? ""];
    }),
  );
}

function queueTable(queues: readonly Queue[]): string {
  return table(
    ["name", "grants", "items", "waiting", "granted", "done", "lapsed", "left", "waits for"],
    queues.map(({ name, grants, skus, counts: { waiting, granted, done, lapsed, left }, ended, reason }) => {
      return [name, grants, skus.join(", "), waiting, granted, done, lapsed, left, ended ? "(ended)" : (reason ?? "")];
    }),
  );
}

function fieldsOf(value: Queue | Entry): object {
  if (!("counts" in value)) return { ...value, page: `/wait/${value.token}` };
  const { counts, draw, perSecond, ...rest } = value;
  return { ...rest, ...counts, perSecond: perSecond.toFixed(1), drawHash: draw?.hash, drawSeed: draw?.seed };
}

function showFound(value: Queue | Entry, { json }: JsonOption): void {
  if (json) printJson(value);
  else console.log(describeFields(fieldsOf(value)));
}

function showChange(result: QueueResult | EntryResult, options: JsonOption): void {
  if (!result.ok) showResult(result, options);
  else if (options.json) printJson(result);
  else {
    showFound("entry" in result ? result.entry : result.queue, options);
    if (result.replayed) console.log("\nThis was so already; nothing changed.");
  }
}

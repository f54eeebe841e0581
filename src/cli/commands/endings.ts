import { createInterface } from "node:readline";
import type { Command } from "commander";
import type { EndingInput, PruneResult } from "../../features/retention/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import type { Attributed } from "../../ledger/events.js";
import { addAttribution } from "../flags.js";
import type { JsonOption } from "../show.js";
import { showResult } from "../show.js";
import { printable, printJson } from "../terminal.js";
import { withGateway } from "../with-gateway.js";
import { count } from "../words.js";

type Flags = JsonOption & EndingInput & { yes?: boolean };
type PruneFlags = { before: string; force?: boolean; allowRecent?: boolean };
type Refused = { ok: false; code: string; message: string };

type Ending<Done> = {
  run(gateway: Gateway, input: EndingInput): Promise<Done | Refused>;
  /** Continues "This will" and "Done:". */
  describe(result: Done): string;
  /** What it has had to leave, which exits 1. */
  leftOver?(result: Done): string[];
};

function addFlags(command: Command): Command {
  return addAttribution(command)
    .option("--dry-run", "only say what it would touch")
    .option("-y, --yes", "do not ask first")
    .option("--json", "print the result as JSON");
}

/** Anything but a yes is a no, the end of the input too. */
async function isConfirmed(): Promise<boolean> {
  process.stderr.write("Go on? [y/N] ");
  const lines = createInterface({ input: process.stdin });
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value?.trim() ?? "");
}

function end<Done extends { ok: true }>(
  { yes, json, dryRun, actor, reason }: Flags,
  ending: Ending<Done>,
): Promise<void> {
  const sentences = (result: Done, start: string): string =>
    [`${start} ${ending.describe(result)}.`, ...(ending.leftOver?.(result) ?? [])].map(printable).join("\n");
  function show(result: Done | Refused): void {
    if (!result.ok || ending.leftOver?.(result).length) process.exitCode = 1;
    if (json) printJson(result);
    else if (result.ok) console.log(sentences(result, dryRun ? "This would" : "Done:"));
    else console.error(`stockgate: ${printable(result.message)} (${result.code})`);
  }
  return withGateway(async (gateway) => {
    if (dryRun || !yes) {
      const plan = await ending.run(gateway, { dryRun: true, actor, reason });
      if (dryRun || !plan.ok) return show(plan);
      console.error(sentences(plan, "This will"));
      if (!(await isConfirmed())) throw new Error("Nothing was changed. Add --yes to go on without being asked.");
    }
    show(await ending.run(gateway, { actor, reason }));
  });
}

type Pruning = Extract<PruneResult, { ok: true }>;

function describePruning(
  { events, reservations, items, queues, onceResults, behind }: Pruning,
  force: boolean,
): string {
  const counts = [
    count(events, "event"),
    count(reservations, "reservation"),
    count(items, "archived item"),
    count(queues, "finished queue"),
  ];
  const passed = force ? behind.map(({ kind, name }) => `, and make the ${kind} "${name}" miss events`).join("") : "";
  return `delete ${counts.join(", ")} and ${count(onceResults, "once result")}${passed}`;
}

/** After the commands on items have been added. */
export function addEndingCommands(program: Command): void {
  const items = program.commands.find((command) => command.name() === "items") as Command;

  addFlags(items.command("cancel <sku>").description("close an item, release its holds and refund its sales")).action(
    (sku: string, flags: Flags) =>
      end<{ ok: true; released: number; refunded: number }>(flags, {
        run: (gateway, input) => gateway.items.cancel(sku, input),
        describe: ({ released, refunded }) =>
          `close "${sku}", release ${count(released, "hold")} and refund ${count(refunded, "sale")}`,
      }),
  );

  addAttribution(items.command("reopen <sku>").description("take a cancellation back"))
    .option("--json", "print the result as JSON")
    .action((sku: string, { json, ...input }: JsonOption & Attributed) =>
      withGateway(async (gateway) => showResult(await gateway.items.reopen(sku, input), { json })),
    );

  addFlags(items.command("archive <sku>").description("take a finished item out of use, and free its sku")).action(
    (sku: string, flags: Flags) =>
      end<{ ok: true; reservations: number }>(flags, {
        run: (gateway, input) => gateway.items.archive(sku, input),
        describe: ({ reservations }) => `archive "${sku}" for good, with ${count(reservations, "reservation")}`,
      }),
  );

  const users = program.command("users").description("erase a user");
  addFlags(
    users.command("erase <user-id>").description("take a user's id, keys and metadata out of every table"),
  ).action((userId: string, flags: Flags) =>
    end<{ ok: true; reservations: number; entries: number; events: number }>(flags, {
      run: (gateway, input) => gateway.users.erase(userId, input),
      describe: ({ reservations, entries, events }) =>
        `erase "${userId}" from ${count(reservations, "reservation")}, ${count(entries, "queue")} and ${count(events, "event")}`,
    }),
  );

  addFlags(program.command("prune").description("delete old events, archived items' reservations and finished queues"))
    .requiredOption("--before <time>", "such as 2030-01-01T00:00:00Z")
    .option("--force", "also delete events that a consumer or webhook has not read")
    .option("--allow-recent", "accept a time less than seven days ago, though retries may still need what goes")
    .action(({ before, force = false, allowRecent, ...flags }: Flags & PruneFlags) =>
      end<Pruning>(flags, {
        run: (gateway, input) => gateway.prune({ ...input, before, force, allowRecent }),
        describe: (result) => describePruning(result, force),
        leftOver: ({ behind }) =>
          (force ? [] : behind).map(
            ({ kind, name, cursor }) =>
              `The ${kind} "${name}" holds back the events after ${cursor}. Let it catch up, remove it, or add --force.`,
          ),
      }),
    );
}

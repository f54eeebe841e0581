import type { VNode } from "preact";
import type { ConsumerStatus, SetAsidePage } from "stockgate";
import type { Action } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { get, url } from "../data/api.js";
import { type Reading, usePoll } from "../data/poll.js";
import { Card, Figure, type Label, Loaded, Pill } from "../parts/card.js";
import { Confirmed } from "../parts/confirm.js";
import { Outcome } from "../parts/controls.js";
import { count, duration, plural, time } from "../parts/format.js";
import { SteadyList } from "../parts/steady.js";
import { type Column, Table } from "../parts/table.js";
import type { ViewProps } from "./view.js";

const BEHIND_FROM_MS = 5000;
/** As the alert has it. */
const STUCK_FROM_MS = 60_000;
const SHOWN_EVENTS = 50;

function stateOf({ failures, stalledMs, lagMs, setAside }: ConsumerStatus): Label {
  if (failures > 0) return ["bad", "Failing"];
  if (stalledMs > STUCK_FROM_MS) return ["bad", "Stuck"];
  if (setAside > 0) return ["warn", "Has events set aside"];
  return lagMs > BEHIND_FROM_MS ? ["warn", "Behind"] : ["good", "Keeping up"];
}

export const needsAttention = (status: ConsumerStatus): boolean => stateOf(status)[0] !== "good";

export function useConsumers(everyMs: number): Reading<ConsumerStatus[]> {
  const read = async (): Promise<ConsumerStatus[]> =>
    (await get<{ consumers: ConsumerStatus[] }>("v1/consumers")).consumers;
  return usePoll("consumers", everyMs, read);
}

function ConsumerRow({ status }: { status: ConsumerStatus }): VNode {
  const { kind, name, setAside, lastFailure } = status;
  const subject = `${kind} ${name}`;
  const words: Action["words"] = ["Asking for a resend…", "They will be sent again."];
  return (
    <div class="row">
      <a class="name" href={linkTo("consumers", { kind, name })} title={name}>
        {name}
      </a>
      <div class="buttons">
        {kind === "webhook" && (
          <Confirmed
            subject={subject}
            text="Resend"
            of={name}
            title={`Resend to ${name}`}
            confirm="Resend"
            isPossible={setAside > 0}
            actionOf={() => ({ method: "POST", path: url`v1/webhooks/${name}/resend`, body: {}, words })}
          >
            <p>This sends the {plural(setAside, "event")} that it has given up on again.</p>
          </Confirmed>
        )}
      </div>
      <p class="state line">
        <Pill label={stateOf(status)} /> <small>{kind}</small>
      </p>
      <Outcome subject={subject} />
      <dl class="figures wide">
        <Figure label="Events behind">{count(status.behind)}</Figure>
        <Figure label="Oldest">{duration(status.lagMs)}</Figure>
        <Figure label="Stalled for">{duration(status.stalledMs)}</Figure>
        <Figure label="Failures">{count(status.failures)}</Figure>
        <Figure label="Set aside">{count(setAside)}</Figure>
      </dl>
      <p class="foot quiet line">
        {lastFailure ? `Last failure, ${time(lastFailure.at)}: ${lastFailure.message}` : "It has never failed."}
      </p>
    </div>
  );
}

const SET_ASIDE: Column<SetAsidePage["setAside"][number]>[] = [
  ["Event", ({ event }) => `${event.id}, ${event.type}`],
  ["Set aside", ({ at }) => time(at)],
  ["Because", ({ reason }) => reason],
  ["Being resent", ({ resending }) => (resending ? "Yes" : "No")],
];

function SetAside({ name }: { name: string }): VNode {
  const page = usePoll(name, 2000, () =>
    get<SetAsidePage>(url`v1/webhooks/${name}/set-aside`, { limit: SHOWN_EVENTS }),
  );
  return (
    <Card title="Events set aside" stale={page.stale}>
      <Loaded reading={page}>
        {({ setAside }) => <Table rows={setAside} columns={SET_ASIDE} empty="There are none." />}
      </Loaded>
      {page.data?.next && <p class="quiet">These are the first {SHOWN_EVENTS}.</p>}
    </Card>
  );
}

export function ConsumersView({ query }: ViewProps): VNode {
  const reading = useConsumers(2000);
  const chosen = reading.data?.find(({ kind, name }) => kind === query.kind && name === query.name);
  return (
    <>
      <Card title="Consumers and webhooks" stale={reading.stale}>
        <Loaded reading={reading}>
          {(all) => (
            <SteadyList
              class="rows"
              entries={all.toSorted((a, b) => Number(needsAttention(b)) - Number(needsAttention(a)))}
              keyOf={({ kind, name }) => `${kind} ${name}`}
              empty="Nothing reads the feed of events."
            >
              {(status) => <ConsumerRow status={status} />}
            </SteadyList>
          )}
        </Loaded>
      </Card>
      {chosen && (
        <Card title={`Last failure of ${chosen.name}`} stale={reading.stale}>
          <code>{chosen.lastFailure?.message ?? "It has never failed."}</code>
        </Card>
      )}
      {chosen?.kind === "webhook" && <SetAside name={chosen.name} />}
    </>
  );
}

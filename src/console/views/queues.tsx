import type { VNode } from "preact";
import type { Queue, QueuePage } from "stockgate";
import type { Action } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { find, get, justNow, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { isRehearsal } from "../data/rehearsals.js";
import { Card, Figure, type Label, Loaded, Pill } from "../parts/card.js";
import { Confirmed } from "../parts/confirm.js";
import { OnwardPager, Outcome } from "../parts/controls.js";
import { count, rate } from "../parts/format.js";
import { SteadyList } from "../parts/steady.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 20;

const REASONS: Record<NonNullable<Queue["reason"]>, Label> = {
  draw: ["plain", "Waiting for the draw"],
  others_ahead: ["good", "Waiting for those ahead"],
  next: ["good", "Letting buyers in"],
  at_limit: ["warn", "At its limit"],
  too_few_units: ["warn", "Too few units are free"],
  sold_out: ["bad", "Sold out"],
  paused: ["warn", "The item is paused"],
  not_open: ["plain", "The item is not open"],
  closed: ["plain", "The item is closed"],
};

function stateOf({ ended, startsAt, reason, maxActive, counts }: Queue): Label {
  if (ended) return ["plain", "Ended"];
  if (startsAt && startsAt > justNow()) return ["plain", "Has not started"];
  if (maxActive === 0) return ["warn", "The limit is 0"];
  if (reason) return REASONS[reason];
  return ["plain", counts.absent > 0 ? "All who wait are away" : "Nobody is waiting"];
}

function newLimit(name: string, form: FormData): Action {
  const maxActive = Number(form.get("limit"));
  const words: Action["words"] = ["Setting the limit…", `The limit is now ${count(maxActive)}.`];
  return { method: "PATCH", path: url`v1/queues/${name}`, body: { maxActive }, words };
}

export function QueueRow({ queue, isStale }: { queue: Queue; isStale: boolean }): VNode {
  const { name, skus, counts, maxActive } = queue;
  const subject = `queue ${name}`;
  return (
    <div class="row queue">
      <a class="name" href={linkTo("item", { sku: skus[0], queue: name })} title={`${name}, for ${skus.join(", ")}`}>
        {name}
      </a>
      <div class="buttons">
        <Confirmed
          subject={subject}
          text="Change limit"
          of={name}
          title={`Change the limit of ${name}`}
          confirm="Set limit"
          isPossible={!queue.ended}
          actionOf={(form) => newLimit(name, form)}
        >
          <label>
            Most buyers let in at once
            <input name="limit" type="number" min={0} max={10_000} defaultValue={maxActive} required />
          </label>
          <p class="quiet">0 lets nobody else in. Those who are in already keep their {queue.grants}.</p>
        </Confirmed>
      </div>
      <p class="state line">
        <Pill label={stateOf(queue)} /> <small>{queue.grants === "turn" ? "waiting room" : "waiting list"}</small>
      </p>
      <Outcome subject={subject} isShown={({ body }) => (isStale ? undefined : Object(body).maxActive === maxActive)} />
      <dl class="figures wide">
        <Figure label="Waiting">{count(counts.waiting - counts.absent)}</Figure>
        {queue.grants === "turn" && <Figure label="Away">{count(counts.absent)}</Figure>}
        <Figure label="Per second">{rate(queue.perSecond)}</Figure>
        <Figure label="Let in">{count(counts.granted)}</Figure>
        <Figure label="Limit">{count(maxActive)}</Figure>
        <Figure label="Done">{count(counts.done)}</Figure>
        <Figure label="Dropped out">{count(counts.lapsed + counts.left)}</Figure>
      </dl>
    </div>
  );
}

/** A rehearsal's queue is in no list, and has its item's name. */
async function readQueues(after: string | undefined, skus: string[]): Promise<QueuePage> {
  const [page, named] = await Promise.all([
    get<QueuePage>("v1/queues", { after, limit: PAGE_SIZE }),
    Promise.all((after ? [] : skus).map((sku) => find<Queue>(url`v1/queues/${sku}`))),
  ]);
  const unlisted = named
    .filter((queue) => queue !== null)
    .filter((one) => page.queues.every(({ name }) => name !== one.name));
  return { ...page, queues: [...unlisted, ...page.queues] };
}

export function QueuesView({ watch, query: { after } }: ViewProps): VNode {
  const page = usePoll(after ?? "", 1000, () => readQueues(after, watch.skus.filter(isRehearsal)));
  return (
    <Card title="Queues" stale={page.stale}>
      <div class="tools">
        <OnwardPager view="queues" query={{ after }} next={page.data?.next} />
      </div>
      <Loaded key={after} reading={page}>
        {({ queues }) => (
          <SteadyList class="rows" entries={queues} keyOf={({ name }) => name} empty="There are no queues.">
            {(queue) => <QueueRow queue={queue} isStale={page.stale !== null} />}
          </SteadyList>
        )}
      </Loaded>
    </Card>
  );
}

import type { VNode } from "preact";
import type { Entry, Queue } from "stockgate";
import type { Action } from "../data/actions.js";
import { go, linkTo } from "../data/address.js";
import { find, get, justNow, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Empty, Loaded, Pill } from "../parts/card.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { OnwardPager, Outcome } from "../parts/controls.js";
import { count, time } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 50;
const STATES: Record<Entry["state"], string> = {
  waiting: "Waiting",
  granted: "Let in",
  done: "Done",
  lapsed: "Lapsed",
  left: "Left",
};

type Page = { entries: Entry[]; next: string | null };

const COLUMNS: Column<Entry>[] = [
  ["User", ({ userId }) => <a href={linkTo("orders", { q: userId })}>{userId}</a>],
  ["State", ({ state, missedTurn }) => (missedTurn ? "Away" : STATES[state])],
  ["Place", ({ position }) => count(position), "number"],
  ["Let in until", ({ grantedUntil }) => time(grantedUntil), "number"],
];

function EndQueue({ queue: { name, ended } }: { queue: Queue }): VNode {
  const end = (form: FormData): Action => ({
    method: "PATCH",
    path: url`v1/queues/${name}`,
    body: { endsAt: justNow(), reason: reasonIn(form) },
    words: ["Ending it…", "Ended."],
  });
  return (
    <div class="buttons">
      <Confirmed
        subject={`end ${name}`}
        text="End queue"
        of={name}
        title={`End ${name}?`}
        confirm="End it"
        isPossible={!ended}
        actionOf={end}
      >
        <p>
          Those who wait lose their places. A queue that is set to follow it starts at once, and otherwise anybody can
          buy its items. This cannot be undone.
        </p>
        <ReasonField />
      </Confirmed>
      <Outcome subject={`end ${name}`} />
    </div>
  );
}

export function EntriesView({ query }: ViewProps): VNode {
  const { queue: name = "", state = "waiting", after } = query;
  const reading = usePoll(linkTo("entries", query), 2000, async () => {
    const queue = name ? await find<Queue>(url`v1/queues/${name}`) : null;
    return queue && { queue, ...(await get<Page>(url`v1/queues/${name}/entries`, { state, after, limit: PAGE_SIZE })) };
  });
  return (
    <Card title="Queue entries" stale={reading.stale} class="desk">
      <p class="subject">
        <b class="name">{name}</b> {reading.data?.queue.ended && <Pill label={["plain", "Ended"]} />}
      </p>
      <div class="tools">
        <select
          aria-label="State"
          value={state}
          onChange={({ currentTarget }) => go("entries", { queue: name, state: currentTarget.value })}
        >
          {Object.entries(STATES).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
        <OnwardPager view="entries" query={query} next={reading.data?.next} />
      </div>
      <Loaded reading={reading}>
        {(found) =>
          found ? (
            <>
              <EndQueue queue={found.queue} />
              <Table rows={found.entries} columns={COLUMNS} empty="No entry is in this state." />
            </>
          ) : (
            <Empty>There is no such queue: {name}</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

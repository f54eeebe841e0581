import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { PayBack, PayBackPage } from "stockgate";
import { type Action, useAttempt } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { get, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Figure, type Label, Loaded, Pill } from "../parts/card.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { OnwardPager, Outcome } from "../parts/controls.js";
import { time } from "../parts/format.js";
import { SteadyList } from "../parts/steady.js";
import { describeLines } from "./orders.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 20;

const CAUSES: Record<PayBack["cause"], Label> = {
  late: ["warn", "Paid too late"],
  second_payment: ["warn", "Paid twice"],
  cancelled: ["warn", "Item cancelled"],
};

const keyOf = ({ reservation, paymentId }: PayBack): string => `payment ${reservation.id} ${paymentId}`;

const describeOwed = (line: PayBack["lines"][number]): string =>
  describeLines([line]) + (line.share ? ` (the share of ${line.cancelled})` : "");

/** On the last page, a payment that has gone cannot have been pushed to the next. */
type RowProps = { payment: PayBack; isDue: boolean; isLastPage: boolean };

function PaymentRow({ payment, isDue, isLastPage }: RowProps): VNode {
  const { paymentId, cause, since, reservation, lines } = payment;
  const name = paymentId ?? `The payment of ${reservation.userId}`;
  const isSettled = useAttempt(keyOf(payment))?.state === "done" || isLastPage;
  const settle = (form: FormData): Action => ({
    method: "POST",
    path: url`v1/reservations/${reservation.id}/settle`,
    body: { paymentId, lines, reason: reasonIn(form) },
    words: ["Marking it…", "Marked as paid back."],
  });
  return (
    <div class="row stacked">
      <a class="name" href={linkTo("order", { id: reservation.id })} title={name}>
        {name}
      </a>
      <div class="buttons">
        <Confirmed
          subject={keyOf(payment)}
          needs="staff"
          text="Mark paid back"
          of={name}
          title={`${name}: has it been paid back?`}
          confirm="It is paid back"
          isPossible={isDue}
          actionOf={settle}
        >
          <p>Stockgate moves no money. Pay it back at your provider first. This only takes it off the list.</p>
          <ReasonField />
        </Confirmed>
      </div>
      <p class="state line">
        <Pill label={isDue ? CAUSES[cause] : ["plain", isSettled ? "Paid back" : "No longer on this page"]} />
      </p>
      <Outcome subject={keyOf(payment)} />
      <dl class="figures wide ids">
        <Figure label="User">{reservation.userId}</Figure>
        <Figure label="Owed for">{lines.map(describeOwed).join(", ")}</Figure>
        <Figure label="Since">{time(since)}</Figure>
      </dl>
    </div>
  );
}

/** A payment that is settled, or pushed to the next page, keeps its row, and so its outcome and the focus, until the page is left. */
function Payments({ page: { payments: due, next } }: { page: PayBackPage }): VNode {
  const seen = useRef(new Map<string, PayBack>()).current;
  for (const payment of due) seen.set(keyOf(payment), payment);
  const dueKeys = new Set(due.map(keyOf));
  return (
    <SteadyList class="rows" entries={[...seen.values()]} keyOf={keyOf} empty="There is nothing to pay back.">
      {(payment) => <PaymentRow payment={payment} isDue={dueKeys.has(keyOf(payment))} isLastPage={next === null} />}
    </SteadyList>
  );
}

export function PaymentsView({ query: { after } }: ViewProps): VNode {
  const page = usePoll(after ?? "", 5000, () =>
    get<PayBackPage>("v1/payments/to-pay-back", { after, limit: PAGE_SIZE }),
  );
  return (
    <Card title="Payments to pay back" stale={page.stale}>
      <div class="tools">
        <OnwardPager view="payments" query={{ after }} next={page.data?.next} />
      </div>
      <Loaded key={after} reading={page}>
        {(found) => <Payments page={found} />}
      </Loaded>
    </Card>
  );
}

import type { VNode } from "preact";
import type { Item } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { NumberField, numberIn, TextField, TimeField, textIn, timeIn } from "../parts/fields.js";
import { duration, plural } from "../parts/format.js";

type Props = { item: Item; subject: string };

/** Only what the operator has changed, so that a colleague's change of another setting stays. */
function changesIn(form: FormData, item: Item): object {
  const toSecond = (at: string | null): string | null => at && `${at.slice(0, 19)}.000Z`;
  const before = {
    opensAt: toSecond(item.opensAt),
    closesAt: toSecond(item.closesAt),
    perUserLimit: item.perUserLimit,
    limits: item.limits,
  };
  const [newName, newMax] = [textIn(form, "new name"), numberIn(form, "new max")];
  const limits = item.limits
    .map((limit, at) => ({ ...limit, max: numberIn(form, `limit ${at}`) }))
    .filter(({ max }) => max !== null);
  const after = {
    opensAt: timeIn(form, "opensAt"),
    closesAt: timeIn(form, "closesAt"),
    perUserLimit: numberIn(form, "perUserLimit"),
    limits: newName || newMax ? [...limits, { by: newName, max: newMax }] : limits,
  };
  return Object.fromEntries(
    Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(Object(before)[name])),
  );
}

export function ChangeSettings({ item, subject }: Props): VNode {
  const change = (form: FormData): Action => ({
    method: "PATCH",
    path: url`v1/items/${item.sku}`,
    body: { ...changesIn(form, item), reason: reasonIn(form) },
    words: ["Saving…", "Saved."],
  });
  return (
    <Confirmed
      subject={subject}
      text="Times and limits"
      of={item.sku}
      title={`Times and limits of ${item.sku}`}
      confirm="Save"
      actionOf={change}
    >
      <p class="quiet">An empty field sets no time or limit.</p>
      <TimeField label="Opens" name="opensAt" at={item.opensAt} />
      <TimeField label="Closes" name="closesAt" at={item.closesAt} />
      <NumberField label="Most for each user" name="perUserLimit" value={String(item.perUserLimit ?? "")} isOptional />
      {item.limits.map(({ by, max, windowMs }, at) => (
        <NumberField
          key={at}
          label={`Most for each ${by}${windowMs ? ` within ${duration(windowMs)}` : ""}`}
          name={`limit ${at}`}
          value={String(max)}
          isOptional
        />
      ))}
      <TextField label="Add a limit by (such as card)" name="new name" isOptional />
      <NumberField label="The most under that limit" name="new max" isOptional />
      <ReasonField />
    </Confirmed>
  );
}

export function CancelOrReopen({ item: { sku, cancelledAt, held, sold }, subject }: Props): VNode {
  // A cancellation that was cut short is finished by sending it again.
  const isOver = cancelledAt !== null && held + sold === 0;
  const post =
    (verb: string, words: Action["words"]) =>
    (form: FormData): Action => ({
      method: "POST",
      path: url`v1/items/${sku}/${verb}`,
      body: { reason: reasonIn(form) },
      words,
      ...(verb === "cancel" && { inSteps: true }),
    });
  return (
    <>
      <Confirmed
        subject={subject}
        text="Cancel item"
        of={sku}
        title={`Cancel ${sku}?`}
        confirm="Cancel it and refund every sale"
        isPossible={!isOver}
        actionOf={post("cancel", ["Cancelling…", "Cancelled."])}
      >
        <p>
          This releases {plural(held, "held unit")} and refunds {plural(sold, "sold unit")}, and does the same to any
          allocation. It cannot be undone. The payments go on the list to pay back.
        </p>
        <ReasonField />
      </Confirmed>
      <Confirmed
        subject={subject}
        text="Reopen"
        of={sku}
        title={`Reopen ${sku}?`}
        confirm="Reopen it"
        isPossible={cancelledAt !== null}
        actionOf={post("reopen", ["Reopening…", "Reopened."])}
      >
        <p>It sells by its settings again, but is paused if its queue has ended. What was refunded stays so.</p>
        <ReasonField />
      </Confirmed>
    </>
  );
}

import type { VNode } from "preact";
import { ReasonField, reasonIn } from "./confirm.js";

const RULES = { queue: "the queue", times: "the sale's times", pause: "a pause", limits: "the buyer's limits" };
type Rule = keyof typeof RULES;

/** What staff may pass over, and why they do. */
export function OverrideFields({ rules = Object.keys(RULES) as Rule[] }: { rules?: Rule[] }): VNode {
  return (
    <>
      <details>
        <summary>Override a rule</summary>
        {rules.map((rule) => (
          <label key={rule} class="check">
            <input name="override" type="checkbox" value={rule} /> Override {RULES[rule]}
          </label>
        ))}
      </details>
      <ReasonField />
    </>
  );
}

export const overrideIn = (form: FormData): object => ({ override: form.getAll("override"), reason: reasonIn(form) });

import { createContext, type VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { type Attempt, asDone, asPast, note, useAttempt } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import type { Query } from "../data/api.js";

/** Longer than a double click, and than it takes to notice a change. */
const SETTLE_MS = 600;

/** The least role that may do something. */
export type Needs = "staff" | "admin";

export const CallerRole = createContext("support");

export function useMay(needs: Needs = "admin"): boolean {
  return ["admin", needs].includes(useContext(CallerRole));
}

type ButtonProps = { text: string; of: string; needs?: Needs; isBusy?: boolean; onPress(): void };

/**
 * Only for a role that may change things. It is never `disabled`, which would lose the focus. When its text changes it
 * rests for a moment, so that a click meant for Pause cannot land on Resume.
 */
export function ActionButton({ text, of, needs, isBusy, onPress }: ButtonProps): VNode | null {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  if (!useMay(needs)) return null;
  const isOff = isBusy || settled !== text;
  // A double click's second half would land on whatever a dialog had covered.
  const press = ({ detail }: MouseEvent): unknown => isOff || detail > 1 || onPress();
  return (
    <button type="button" aria-label={`${text}: ${of}`} aria-disabled={isOff} onClick={press}>
      {text}
    </button>
  );
}

const TONES = { pending: "plain", done: "good", refused: "bad", in_doubt: "warn" };

type OutcomeProps = {
  subject: string;
  /** Whether the latest reading shows the action's effect. Undefined if it cannot tell. */
  isShown?(action: Attempt["action"]): boolean | undefined;
};

/** What became of the last action, in a space that is kept for it. It gives way to what the figures beside it show. */
export function Outcome({ subject, isShown }: OutcomeProps): VNode {
  const attempt = useAttempt(subject);
  const shown = attempt && isShown?.(attempt.action);
  useEffect(() => {
    if (shown && attempt?.state === "in_doubt") note(subject, asDone(attempt));
    else if (shown && attempt?.state === "refused") note(subject, asPast(attempt));
    else if (shown && attempt?.state === "done") attempt.wasShown = true;
    // Somebody has undone it since, so it must not come back when the readings stop.
    else if (shown === false && attempt?.wasShown) note(subject, asPast(attempt));
  });
  const message = attempt?.state === "done" && shown === false ? "" : attempt?.message;
  return (
    <p class={`outcome ${attempt ? TONES[attempt.state] : ""}`} role="status" title={message}>
      {message}
    </p>
  );
}

type Pages = { of: string; previous: string | null; next: string | null; backText?: string };

/** A link that leads nowhere stays a link, so that it keeps the focus. */
export function Pager({ of, previous, next, backText = "Previous" }: Pages): VNode {
  const link = (text: string, href: string | null): VNode => (
    <a class="button" href={href ?? (location.hash || "#/")} aria-disabled={href === null}>
      {text}
    </a>
  );
  return (
    <nav class="pager" aria-label={`Pages of ${of}`}>
      {link(backText, previous)}
      {link("Next", next)}
    </nav>
  );
}

type Onward = { view: string; query: Query; next: string | null | undefined };

/** For a list whose cursor only leads on. The browser's Back goes to the page before. */
export function OnwardPager({ view, query, next }: Onward): VNode {
  const from = (after: string | null): string => linkTo(view, { ...query, after });
  return (
    <Pager of={view} backText="First" previous={query.after ? from(null) : null} next={next ? from(next) : null} />
  );
}

type SearchProps = {
  label: string;
  value: string;
  maxLength: number;
  isCleared?: boolean;
  onSearch(text: string): void;
};

export function SearchBox({ label, value, maxLength, isCleared, onSearch }: SearchProps): VNode {
  const [text, setText] = useState(value);
  useEffect(() => setText(value), [value]);
  const submit = (event: Event): void => {
    event.preventDefault();
    onSearch(text.trim());
    if (isCleared) setText("");
  };
  return (
    <form class="search" onSubmit={submit}>
      <input
        type="search"
        aria-label={label}
        placeholder={`${label}, then Enter`}
        maxLength={maxLength}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
    </form>
  );
}

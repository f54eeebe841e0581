import { useEffect, useState } from "preact/hooks";
import { type Problem, type Request, send } from "./api.js";
import { readAgain } from "./poll.js";

/** A change that the operator asks for. */
export type Action = Omit<Request, "idempotencyKey"> & {
  /** It must not happen twice, so it gets a key, and until it has a sure answer it is only sent again as it was. */
  once?: true;
  /** It takes several commits, so one that fails may have been done in part. */
  inSteps?: true;
  /** The text of the button whose dialog asked for it. */
  via?: string;
  /** What to say while it is under way, and once it is done. */
  words: [pending: string, done: string];
};

export type Attempt = {
  action: Action & Request;
  state: "pending" | "done" | "refused" | "in_doubt";
  message: string;
  /** When it was asked for. */
  at: number;
  /** A reading has shown its effect. */
  wasShown?: true;
};

/** By subject, such as one item's row. They outlive dialogs and views, so that no outcome is lost with one. */
const attempts = new Map<string, Attempt>();
const listeners = new Set<() => void>();

export function note(subject: string, attempt: Attempt): void {
  attempts.set(subject, attempt);
  for (const listener of listeners) listener();
}

export function useAttempt(subject: string): Attempt | undefined {
  const [, setChanges] = useState(0);
  useEffect(() => {
    const listener = (): void => setChanges((changes) => changes + 1);
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }, []);
  return attempts.get(subject);
}

/** Of subjects that share one place for their outcome, the one that was acted on last. */
export function useLatest(first: string, ...others: string[]): string {
  useAttempt(first);
  const timeOf = (subject: string): number => attempts.get(subject)?.at ?? 0;
  return others.reduce((latest, subject) => (timeOf(subject) > timeOf(latest) ? subject : latest), first);
}

/** It has no words any more, but stays the latest, so that an older outcome does not take its place. */
export const asPast = ({ action, at }: Attempt): Attempt => ({ action, at, state: "done", message: "" });

export const asDone = (attempt: Attempt): Attempt => ({ ...attempt, state: "done", message: attempt.action.words[1] });

/** A retry that was not let in, or not decided, says nothing about the try before it. Nor does a step about those before it. */
function isCertain({ status, code }: Problem, mayHaveBegun: boolean): boolean {
  if (code === null || code === "outcome_unknown" || code === "internal") return false;
  return !mayHaveBegun || [400, 404, 409, 422].includes(status);
}

// `randomUUID` is missing from pages that are served over plain HTTP.
const newKey = (): string => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

export async function act(subject: string, wanted: Action): Promise<void> {
  const earlier = attempts.get(subject);
  if (earlier?.state === "pending") return;
  const isRetry = earlier?.state === "in_doubt" && earlier.action.once === true;
  const action = isRetry ? earlier.action : { ...wanted, ...(wanted.once && { idempotencyKey: newKey() }) };
  const pending: Attempt = { action, state: "pending", message: action.words[0], at: performance.now() };
  note(subject, pending);
  const attempt = await send(action).then(
    () => asDone(pending),
    (problem: Problem): Attempt =>
      isCertain(problem, isRetry || action.inSteps === true)
        ? { ...pending, state: "refused", message: `Not done. ${problem.message}` }
        : { ...pending, state: "in_doubt", message: "It may have been done. Trying again is safe." },
  );
  note(subject, attempt);
  readAgain();
}

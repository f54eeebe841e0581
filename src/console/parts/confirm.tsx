import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Action, act, useAttempt } from "../data/actions.js";
import { ActionButton, type Needs, Outcome, useMay } from "./controls.js";

type Props = {
  /** Of the attempt, for an `Outcome` beside the button. */
  subject: string;
  /** The button's text, and what it acts on. */
  text: string;
  of: string;
  needs?: Needs;
  title: string;
  /** The text of the button that goes ahead. */
  confirm: string;
  /** False once there is nothing left to do. The button stays, with the focus. */
  isPossible?: boolean;
  /** Or what is wrong with the form. */
  actionOf(form: FormData): Action | string;
  children?: ComponentChildren;
};

/** The Enter that opened a dialog must not confirm it too, if it is held a little too long. */
function ignoreHeldEnter(event: KeyboardEvent): void {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

function Dialog({ subject, text, title, confirm, actionOf, children, onClose }: Props & { onClose(): void }): VNode {
  const [dialog, id, attempt] = [useRef<HTMLDialogElement>(null), useId(), useAttempt(subject)];
  const [mistake, setMistake] = useState("");
  const [hasTried, setHasTried] = useState(false);
  // The form is as it was when the operator read it, whatever is read meanwhile.
  const [opened] = useState({ children, actionOf });
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // Typing replaces a figure, and does not add to its digits.
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
  }, []);
  // A reading may also show that what was in doubt has been done.
  useLayoutEffect(() => {
    if (hasTried && attempt?.state === "done") dialog.current?.close();
  }, [hasTried, attempt]);
  const isPending = attempt?.state === "pending";
  const unsettled = attempt?.action.once && (isPending || attempt.state === "in_doubt") ? attempt.action : null;

  function submit(event: Event): void {
    event.preventDefault();
    const action = unsettled ?? opened.actionOf(new FormData(event.currentTarget as HTMLFormElement));
    setMistake(typeof action === "string" ? action : "");
    if (typeof action === "string") return;
    setHasTried(true);
    void act(subject, { ...action, via: text });
  }

  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose} onKeyDown={ignoreHeldEnter}>
      <form onSubmit={submit} noValidate={unsettled !== null}>
        <h2 id={id}>{title}</h2>
        {unsettled && !hasTried ? (
          <p>This has no sure answer yet: {unsettled.words[0]}</p>
        ) : (
          <fieldset disabled={unsettled !== null}>{opened.children}</fieldset>
        )}
        <footer>
          <div class="said">
            {mistake ? (
              <p class="outcome bad" role="alert">
                {mistake}
              </p>
            ) : (
              (hasTried || unsettled) && <Outcome subject={subject} />
            )}
          </div>
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button type="submit" class="primary" aria-disabled={isPending}>
            {attempt?.state === "in_doubt" ? "Try again" : confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** A button whose action is confirmed in a dialog. */
export function Confirmed(props: Props): VNode | null {
  const [isOpen, setOpen] = useState(false);
  const attempt = useAttempt(props.subject);
  if (!useMay(props.needs)) return null;
  // What is in doubt can be tried again, even if it has left nothing to do.
  const isOff = props.isPossible === false && !(attempt?.state === "in_doubt" && attempt.action.via === props.text);
  return (
    <>
      <ActionButton text={props.text} of={props.of} needs={props.needs} isBusy={isOff} onPress={() => setOpen(true)} />
      {isOpen && <Dialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

export function ReasonField(): VNode {
  return (
    <label>
      Reason (optional) <input name="reason" maxLength={200} autocomplete="off" />
    </label>
  );
}

export const reasonIn = (form: FormData): string => String(form.get("reason")).trim() || "In the console";

import type { ComponentChildren, VNode } from "preact";
import { useRef } from "preact/hooks";

type Props<Entry> = {
  class: string;
  entries: readonly Entry[];
  keyOf(entry: Entry): string;
  empty: string;
  /** For entries that others have pushed off the page: tells which are shown, and gives those as they are now. */
  onShown?(entries: readonly Entry[]): void;
  pushedOff?: readonly Entry[];
  /** A new entry does not wait, but is added at the end, where it moves no other. */
  grows?: boolean;
  children(entry: Entry): ComponentChildren;
};

/**
 * A list of things to click. While the pointer or the keyboard is on it, its entries keep their places: a new one
 * waits, and one that has gone stays, faded. Give it a new `key` when the operator asks for others.
 */
export function SteadyList<Entry>(props: Props<Entry>): VNode {
  const { class: name, entries, keyOf, empty, onShown, pushedOff = [], grows, children } = props;
  const list = useRef<HTMLUListElement>(null);
  const shown = useRef(entries);
  const fresh = new Map([...pushedOff, ...entries].map((entry) => [keyOf(entry), entry]));
  const isHeld = shown.current.length > 0 && list.current?.matches(":hover, :has(:focus-visible, dialog)");
  const keys = new Set(shown.current.map(keyOf));
  const added = grows ? entries.filter((entry) => !keys.has(keyOf(entry))) : [];
  shown.current = isHeld ? [...shown.current.map((entry) => fresh.get(keyOf(entry)) ?? entry), ...added] : entries;
  onShown?.(shown.current);
  return (
    <ul ref={list} class={name}>
      {shown.current.map((entry) => (
        <li key={keyOf(entry)} class={fresh.has(keyOf(entry)) ? "" : "gone"}>
          {children(entry)}
        </li>
      ))}
      {shown.current.length === 0 && <li class="empty">{empty}</li>}
    </ul>
  );
}

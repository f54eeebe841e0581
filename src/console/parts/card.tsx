import type { ComponentChildren, VNode } from "preact";
import { useId } from "preact/hooks";
import type { Reading } from "../data/poll.js";

export type Tone = "good" | "warn" | "bad" | "plain";
export type Label = [tone: Tone, text: string];

export function Pill({ label: [tone, text] }: { label: Label }): VNode {
  return (
    <span class={`pill ${tone}`} title={text}>
      {text}
    </span>
  );
}

type Props = { title: string; stale?: string | null; note?: Label; class?: string; children: ComponentChildren };

/** Its header has one line whatever it says, so that bad news moves nothing below it. */
export function Card({ title, stale, note, class: more = "", children }: Props): VNode {
  const id = useId();
  const label: Label | undefined = stale ? ["bad", `Stale. ${stale}`] : note;
  return (
    <section class={`card ${more} ${stale ? "stale" : ""}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {label && <Pill label={label} />}
      </header>
      {children}
    </section>
  );
}

export const Empty = ({ children }: { children: ComponentChildren }): VNode => <p class="empty">{children}</p>;

/** Says that nothing is known yet, which is not the same as there being nothing. */
export function Loaded<Data>(props: { reading: Reading<Data>; children(data: Data): VNode | null }): VNode | null {
  const { data, stale } = props.reading;
  return data === undefined ? <Empty>{stale ?? "Reading…"}</Empty> : props.children(data);
}

export function Figure({ label, children }: { label: string; children: ComponentChildren }): VNode {
  return (
    <div class={`figure ${label.toLowerCase().replace(/\W+/g, "-")}`}>
      <dt>{label}</dt>
      <dd title={typeof children === "string" ? children : undefined}>{children}</dd>
    </div>
  );
}

/// <reference lib="dom" />

type Child = Node | string;

export function byId<Element extends HTMLElement = HTMLElement>(id: string): Element {
  return document.getElementById(id) as Element;
}

/** Strings become text nodes, so names and SQL never become markup. */
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export const row = (...cells: Child[]): HTMLElement => make("tr", "", ...cells);
export const cell = (...children: Child[]): HTMLElement => make("td", "", ...children);
export const numberCell = (...children: Child[]): HTMLElement => make("td", "number", ...children);

export function emptyRow(text: string, columns: number): HTMLElement {
  return row(Object.assign(make("td", "empty", text), { colSpan: columns }));
}

/** Leaves alone what has not changed, so that a selection, the focus or a click under way survives a refresh. */
export function show(parent: Element, ...children: Child[]): void {
  const fresh = Array.from(make("div", "", ...children).childNodes);
  for (const [index, child] of fresh.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) continue;
    else if (old instanceof Element && old.cloneNode().isEqualNode(child.cloneNode()))
      show(old, ...Array.from(child.childNodes));
    else old.replaceWith(child);
  }
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
}

export function count(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

export function duration(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 && ms % 1 ? 1 : 0)} ms`;
}

/** One line of a state machine. Reservations and the user's own tables both declare theirs in this form. */
export type Rule<State, Event, Guard> = {
  from: State | readonly State[];
  event: Event;
  to: State;
  guard?: Guard;
};

type AnyRule = Rule<unknown, unknown, unknown>;

export function statesBefore(rule: AnyRule): readonly unknown[] {
  return Array.isArray(rule.from) ? rule.from : [rule.from];
}

/** The rules that could apply, in order. The first whose guard passes, or that has none, does. */
export function rulesFor<R extends AnyRule>(rules: readonly R[], state: unknown, event: R["event"]): R[] {
  const isFrom = ({ from }: R): boolean => (Array.isArray(from) ? from.includes(state) : from === state);
  return rules.filter((rule) => rule.event === event && isFrom(rule));
}

/** The events that have a rule from this state, whatever their guards would say. */
export function eventsFrom<R extends AnyRule>(rules: readonly R[], state: unknown): R["event"][] {
  return [...new Set(rules.filter((rule) => statesBefore(rule).includes(state)).map((rule) => rule.event))];
}

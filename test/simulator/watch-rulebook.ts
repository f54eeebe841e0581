import { RULEBOOK } from "../../src/gateway/rulebook.js";
import { writesOf } from "../../src/ledger/writes.js";

/** The product's rulebook, which adds to `decided` the kind of each command whose deciding has changed something. */
export function watchRulebook(decided) {
  const watch = (kind, rules) => ({
    ...rules,
    decide(ledger, ...rest) {
      if (decided.has(kind)) return rules.decide(ledger, ...rest);
      const writes = () => JSON.stringify(writesOf(ledger, 0));
      const before = writes();
      const answer = rules.decide(ledger, ...rest);
      if (writes() !== before) decided.add(kind);
      return answer;
    },
  });
  const commands = Object.entries(RULEBOOK.commands).map(([kind, rules]) => [kind, watch(kind, rules)]);
  return { ...RULEBOOK, commands: Object.fromEntries(commands) };
}

import { ownerOf, type Scope } from "./column-tests.js";
import type { Comparison } from "./sql-conditions.js";
import { isConstant, type Operand } from "./sql-operands.js";

const CARRIED = ["=", "in", "between", "<", "<=", ">", ">="];

/** MySQL passes values along equal columns: `a.id = b.a_id AND b.a_id = 3` lets it start from either table. */
export function withImplied(branch: readonly Comparison[], scope: Scope): Comparison[] {
  const nameOf = ({ isColumn, columns: [column] }: Operand): string | null => {
    const owner = isColumn && column && ownerOf(column, { ...scope, isNested: true });
    return owner ? JSON.stringify([owner.alias, column.name]) : null;
  };
  const equalities = branch.filter(({ operator, values: [value] }) => operator === "=" && value && nameOf(value));
  const fixed = branch.filter(
    ({ operator, values, onlyFor }) => !onlyFor && CARRIED.includes(operator) && values.every(isConstant),
  );
  const implied = fixed.flatMap((origin) => {
    const carried: Comparison[] = [];
    const reached = new Set([nameOf(origin.subject)]);
    // The loop also visits what it adds to the set.
    for (const column of reached) {
      for (const { subject, values, onlyFor } of equalities) {
        const name = nameOf(subject);
        if (onlyFor || !name || reached.has(name) || !values.some((value) => nameOf(value) === column)) continue;
        reached.add(name);
        carried.push({ ...origin, subject, isImplied: true });
      }
    }
    return carried;
  });
  return [...branch, ...implied];
}

import { type Operand, operandOf, SUBQUERY_ROWS, UNKNOWN_VALUE } from "./sql-operands.js";
import { type Expression, Unreviewable } from "./sql-tree.js";

export type Operator = "=" | "in" | "is null" | "<" | "<=" | ">" | ">=" | "<>" | "between" | "like";

export type Comparison = {
  subject: Operand;
  operator: Operator;
  values: Operand[];
  /** From the ON of a LEFT JOIN, which narrows only the table with this alias. */
  onlyFor?: string;
  /** It follows from two others. */
  isImplied?: boolean;
};

/** A row matches if it passes all the comparisons of any one branch. What no index can serve is left out. */
export type Condition = Comparison[][];

export const ALWAYS: Condition = [[]];
const MAX_BRANCHES = 256;

/** Each operator, and the one that says the same with the sides swapped. */
const OPERATORS: Record<string, [Operator, Operator]> = {
  Eq: ["=", "="],
  Spaceship: ["=", "="],
  NotEq: ["<>", "<>"],
  Lt: ["<", ">"],
  LtEq: ["<=", ">="],
  Gt: [">", "<"],
  GtEq: [">=", "<="],
};

const OPPOSITES: Record<string, string> = { Eq: "NotEq", NotEq: "Eq", Lt: "GtEq", LtEq: "Gt", Gt: "LtEq", GtEq: "Lt" };

export function allOf(conditions: readonly Condition[]): Condition {
  return conditions.reduce((left, right) => {
    if (left.length * right.length > MAX_BRANCHES) {
      throw new Unreviewable(`Its ORs make more than ${MAX_BRANCHES} cases. Review a shorter form of it.`);
    }
    return left.flatMap((first) => right.map((second) => [...first, ...second]));
  }, ALWAYS);
}

export function conditionOf(expression: Expression | undefined, isNegated = false): Condition {
  if (!expression) return ALWAYS;
  const { Nested, UnaryOp, BinaryOp } = expression;
  if (Nested) return conditionOf(Nested, isNegated);
  if (UnaryOp?.op === "Not") return conditionOf(UnaryOp.expr, !isNegated);
  if (BinaryOp?.op === "And" || BinaryOp?.op === "Or") {
    const sides = [conditionOf(BinaryOp.left, isNegated), conditionOf(BinaryOp.right, isNegated)];
    return (BinaryOp.op === "And") === isNegated ? sides.flat() : allOf(sides);
  }
  if (!isNegated) return [comparisonsIn(expression)];
  return BinaryOp ? [comparisonsIn({ BinaryOp: { ...BinaryOp, op: OPPOSITES[BinaryOp.op] ?? "" } })] : ALWAYS;
}

export function compareBothWays(left: Operand, op: string, right: Operand): Comparison[] {
  if (op === "Spaceship" && right.isNull) return [{ subject: left, operator: "is null", values: [] }];
  const [operator, swapped] = OPERATORS[op] ?? [];
  if (!operator || !swapped) return [];
  return [
    { subject: left, operator, values: [right] },
    { subject: right, operator: swapped, values: [left] },
  ];
}

function comparisonsIn({ BinaryOp, In, Between, Like, IsNull }: Expression): Comparison[] {
  if (BinaryOp) {
    const { left, op, right } = BinaryOp;
    if (!left.Tuple) return compareBothWays(operandOf(left), op, operandOf(right));
    if (op !== "Eq") return [];
    return left.Tuple.flatMap((part, index) => compareBothWays(operandOf(part), op, partOf(right, index)));
  }
  if (In && !In.negated) {
    const { expr, target } = In;
    return (expr.Tuple ?? [expr]).map((part, index) => {
      const values = target.List?.map((value) => (expr.Tuple ? partOf(value, index) : operandOf(value)));
      // Drivers turn the one placeholder of `IN (?)` into a list.
      const isOne = values?.length === 1 && values[0]?.literal !== undefined;
      return { subject: operandOf(part), operator: isOne ? "=" : "in", values: values ?? [SUBQUERY_ROWS] };
    });
  }
  if (Between && !Between.negated) {
    const [subject, low, high] = [operandOf(Between.expr), operandOf(Between.low), operandOf(Between.high)];
    const isOne = low.literal !== undefined && low.literal === high.literal;
    return [isOne ? { subject, operator: "=", values: [low] } : { subject, operator: "between", values: [low, high] }];
  }
  if (Like && !Like.negated) {
    const start = Like.pattern.Function?.args.List?.args[0]?.Unnamed?.Expr ?? Like.pattern;
    if (/^[%_]/.test(String(operandOf(start).literal))) return [];
    return [{ subject: operandOf(Like.expr), operator: "like", values: [operandOf(Like.pattern)] }];
  }
  return IsNull ? [{ subject: operandOf(IsNull), operator: "is null", values: [] }] : [];
}

function partOf(row: Expression, index: number): Operand {
  const part = row.Tuple?.[index];
  return part ? operandOf(part) : UNKNOWN_VALUE;
}

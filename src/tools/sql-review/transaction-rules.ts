import type { SqlFinding } from "./review-rules.js";
import { isGate, isSameTable, mayShareRow, type RowLock } from "./row-locks.js";

/** The part of a statement's review that these rules read, and add to. */
export type Reviewed = { file: string; line: number; findings: SqlFinding[]; notes: string[] };

/** A transaction is its steps in order. The steps of one statement have no order among themselves. */
export type Step = RowLock & { by: Reviewed };

const UPGRADES: Partial<Record<RowLock["origin"], [how: string, remedy: string]>> = {
  "foreign key": ["Its foreign key share-locks", "Write to the parent row first, or lock it with FOR UPDATE first."],
  duplicate: ["Where the row exists, INSERT IGNORE share-locks", "Use INSERT … ON DUPLICATE KEY UPDATE."],
};

export function checkTransactions(transactions: readonly (readonly Step[])[]): void {
  for (const steps of transactions) {
    checkJoins(steps);
    checkUpgrades(steps);
    checkGaps(steps);
    noteUnknownOrder(steps);
  }
  const orders = transactions.map(newLocksOf).filter((steps) => steps.length > 1);
  for (const [position, steps] of orders.entries()) {
    for (const other of orders.slice(0, position)) checkCrossing(steps, other);
  }
  for (const steps of transactions) checkIndexOrder(steps, transactions);
}

/** A lock through a secondary index takes its entry first, and then the row. Who has the row already goes the other way. */
function checkIndexOrder(ours: readonly Step[], transactions: readonly (readonly Step[])[]): void {
  for (const wanted of ours.filter(({ index, waits }) => waits && index && index !== "PRIMARY")) {
    const earlier = before(wanted, ours).filter((step) => step.by !== wanted.by && mayShareRow(step, wanted));
    const held = earlier.find(({ index }) => index);
    if (!held || earlier.some(({ index }) => index === wanted.index)) continue;
    for (const theirs of transactions) {
      const their = theirs.find((step) => mayShareRow(step, wanted) && mayShareRow(step, held));
      if (!their?.waits || their.index !== wanted.index || their.mode !== "exclusive") continue;
      const gate = before(wanted, ours).find(
        (our) => isGate(our) && before(their, theirs).some((step) => isGate(step) && mayShareRow(step, our)),
      );
      const message = `Its transaction locks rows of ${wanted.table.name} through ${held.index} (${placeOf(held, wanted)}) and then through ${wanted.index}, and ${placeOf(their, wanted)} goes through ${wanted.index} first. Run at once on one row, they deadlock.`;
      const remedy = "Find a row through the same index each time that a transaction locks it.";
      flag(wanted, { rule: "crossed_order", message, remedy }, gate);
    }
  }
}

/** Behind a gate the fault cannot happen as written, but the gate's value may be only an example. */
function flag(step: Step, finding: Omit<SqlFinding, "table">, gate?: Step): void {
  const { findings, notes } = step.by;
  const table = step.table.name;
  if (gate) {
    const note = `It is safe from ${finding.rule} on ${table} only if ${placeOf(gate, step)} locks the same row every time.`;
    if (!notes.includes(note)) notes.push(note);
  } else if (!findings.some((each) => each.rule === finding.rule && each.table === table)) {
    findings.push({ ...finding, table });
  }
}

function placeOf({ by }: Step, from: Step): string {
  return by.file === from.by.file ? `line ${by.line}` : `${by.file}:${by.line}`;
}

function after(step: Step, steps: readonly Step[]): Step[] {
  return steps.slice(steps.indexOf(step)).filter(({ by }) => by !== step.by);
}

function before(step: Step, steps: readonly Step[]): Step[] {
  return steps.slice(0, steps.indexOf(step));
}

/** Whether the transaction may have a lock on the row already, and one at least this strong. */
function isHeld(step: Step, mode: Step["mode"], steps: readonly Step[]): boolean {
  return before(step, steps).some((held) => (held.mode === "exclusive" || mode === "share") && mayShareRow(held, step));
}

function checkJoins(steps: readonly Step[]): void {
  for (const step of steps) {
    if (!step.sparedBy || steps.some((other) => other.origin === "change" && isSameTable(other, step))) continue;
    flag(step, {
      rule: "join_locks",
      message: `FOR UPDATE also locks the joined rows of ${step.table.name}, which many rows share and the transaction does not change.`,
      remedy: `Write FOR UPDATE OF ${step.sparedBy.join(", ")}. If the lock on ${step.table.name} is meant, list it too.`,
    });
  }
}

function checkUpgrades(steps: readonly Step[]): void {
  for (const shared of steps.filter(({ mode }) => mode === "share")) {
    const write = after(shared, steps).find(
      (later) => later.mode === "exclusive" && later.origin !== "insert" && mayShareRow(shared, later),
    );
    if (!write || isHeld(shared, "exclusive", steps)) continue;
    const [how, remedy] = UPGRADES[shared.origin] ?? [
      "It share-locks",
      "Lock the rows with FOR UPDATE from the start.",
    ];
    const message = `${how} ${shared.table.name}, and ${placeOf(write, shared)} locks it for writing. Two transactions that both hold the share lock deadlock there.`;
    flag(shared, { rule: "share_then_write", message, remedy }, before(shared, steps).find(isGate));
  }
}

function checkGaps(steps: readonly Step[]): void {
  for (const lookup of steps.filter(({ gap }) => gap)) {
    const fillsGap = (later: Step): boolean =>
      lookup.gap === "certain"
        ? isSameTable(lookup, later)
        : mayShareRow(lookup, later) && [...lookup.key.keys()].every((column) => later.key.has(column));
    const insert = after(lookup, steps).find(
      (later) => ["insert", "duplicate"].includes(later.origin) && fillsGap(later),
    );
    if (!insert) continue;
    const message = `Where the row is missing, it locks a gap in ${lookup.table.name}, and ${placeOf(insert, lookup)} inserts there. Two transactions can both hold the gap, and then deadlock.`;
    const remedy = "Insert first and handle the duplicate key, or use INSERT … ON DUPLICATE KEY UPDATE alone.";
    flag(lookup, { rule: "gap_lock", message, remedy }, before(lookup, steps).find(isGate));
  }
}

/** Two changes with placeholders may be of one row, of two in key order, or of two in any order. */
function noteUnknownOrder(steps: readonly Step[]): void {
  const firsts: Step[] = [];
  for (const step of steps.filter(({ mode }) => mode === "exclusive")) {
    const first = firsts.find((other) => isSameTable(other, step));
    if (!first) firsts.push(step);
    else if (
      [first, step].every(({ origin, isUnique }) => origin === "change" && isUnique) &&
      first.by !== step.by &&
      mayShareRow(first, step)
    ) {
      step.by.notes.push(
        `If this is another row of ${step.table.name} than at ${placeOf(first, step)}, the caller must take the two in key order. The review cannot tell.`,
      );
    }
  }
}

/** The steps at which a transaction can wait for another, or make another wait. */
function newLocksOf(steps: readonly Step[]): Step[] {
  return steps.filter((step) => step.origin !== "insert" && !isHeld(step, step.mode, steps));
}

function conflict(left: Step, right: Step): boolean {
  return (left.mode === "exclusive" || right.mode === "exclusive") && mayShareRow(left, right);
}

/** Flags the step at which `ours` closes a cycle with `theirs`. */
function checkCrossing(ours: readonly Step[], theirs: readonly Step[]): void {
  const clashes = ours.flatMap((our) =>
    theirs.filter((their) => conflict(our, their)).map((their) => ({ our, their })),
  );
  const comesBefore = (first: Step, second: Step, steps: readonly Step[]): boolean =>
    first.by !== second.by && steps.indexOf(first) < steps.indexOf(second);
  for (const held of clashes.filter(({ their }) => their.waits)) {
    const wanted = clashes.find(
      ({ our, their }) => our.waits && comesBefore(held.our, our, ours) && comesBefore(their, held.their, theirs),
    );
    if (!wanted) continue;
    const isOneTable = isSameTable(held.our, wanted.our);
    // Two upgrades of a share lock are reported as share_then_write.
    if (isOneTable && held.our.mode === "share" && wanted.their.mode === "share") continue;
    const gate = clashes.find(
      ({ our, their }) =>
        isGate(our) && isGate(their) && comesBefore(our, wanted.our, ours) && comesBefore(their, held.their, theirs),
    );
    const [first, second] = [held.our.table.name, wanted.our.table.name];
    const order = isOneTable ? `two rows of ${first}` : `${second} after ${first} (${placeOf(held.our, wanted.our)})`;
    const message = `Its transaction locks ${order}, and the one at ${placeOf(wanted.their, wanted.our)} locks them the other way round. Run at once on the same rows, they deadlock.`;
    const remedy = "Lock in one order everywhere: tables in a fixed order, and rows by primary key in one statement.";
    flag(wanted.our, { rule: "crossed_order", message, remedy }, gate?.our);
    return;
  }
}

/** `records` name rows, and hold none of their data. An "insert" is a wish to insert into a gap. */
export type RecordLock = {
  schema: string;
  table: string;
  index: string | null;
  isShared: boolean;
  extent: "table" | "row" | "gap" | "row and gap" | "insert";
  records: string[];
};

export type DeadlockSide = {
  connectionId: number | null;
  statement: string;
  holds: RecordLock | null;
  /** InnoDB lists under HOLDS whatever is in the other side's way, even a lock that is only being waited for. */
  queuedFor: RecordLock | null;
  wants: RecordLock | null;
  rolledBack: boolean;
};

const SECTION = /^LATEST DETECTED DEADLOCK\n-+\n(\S+ \S+).*\n([\s\S]*?)^\*\*\* WE ROLL BACK TRANSACTION \((\d+)\)/m;
const NAME = "`((?:[^`]|``)+)`";
const LOCK = new RegExp(`(?:page no (\\d+) .* index (.+) of|TABLE LOCK) table ${NAME}\\.${NAME}.* lock.mode (.*)`);

/** Reads the last deadlock out of SHOW ENGINE INNODB STATUS. `at` is in the server's time zone. */
export function parseDeadlock(status: string): { at: string; sides: DeadlockSide[] } | null {
  const [, at, body, victim] = SECTION.exec(status) ?? [];
  if (!at || !body) return null;
  const sides = body
    .split(/^\*\*\* \(\d+\) TRANSACTION:\n/m)
    .slice(1)
    .map((text, position): DeadlockSide => {
      const [head = "", ...parts] = text.split(/^\*\*\* \(\d+\) /m);
      const [, connectionId, statement = ""] = /^MySQL thread id (\d+).*\n([\s\S]*)/m.exec(head) ?? [];
      const inTheWay = parts.find((part) => part.startsWith("HOLDS")) ?? "";
      const isQueued = /lock.mode .* waiting$/m.test(inTheWay);
      return {
        connectionId: connectionId ? Number(connectionId) : null,
        statement: statement.trim(),
        holds: isQueued ? null : parseLock(inTheWay),
        queuedFor: isQueued ? parseLock(inTheWay) : null,
        wants: parseLock(parts.find((part) => part.startsWith("WAITING"))),
        rolledBack: position + 1 === Number(victim),
      };
    });
  return { at, sides };
}

function parseLock(text = ""): RecordLock | null {
  const [, page, index, schema, table, mode] = LOCK.exec(text) ?? [];
  if (!schema || !table || !mode) return null;
  const plain = (name: string): string => name.replaceAll("``", "`");
  const slots = Array.from(text.matchAll(/^Record lock, heap no (\d+)/gm), ([, slot]) => slot);
  return {
    schema: plain(schema),
    table: plain(table),
    index: index?.replace(/^`|`$/g, "") ?? null,
    isShared: mode.startsWith("S"),
    extent: index === undefined ? "table" : extentOf(mode, slots),
    records: slots.map((slot) => `${schema}:${table}:${page}:${slot}`),
  };
}

function extentOf(mode: string, slots: readonly (string | undefined)[]): RecordLock["extent"] {
  if (mode.includes("insert intention")) return "insert";
  if (mode.includes("not gap")) return "row";
  // Slot 1 is the mark after a page's last row, so a lock on it covers only a gap.
  const isPastLastRow = slots.length > 0 && slots.every((slot) => slot === "1");
  return mode.includes("gap before rec") || isPastLastRow ? "gap" : "row and gap";
}

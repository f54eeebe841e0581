/** `mode` is in InnoDB's words, such as "X locks rec but not gap". `records` name rows, and hold none of their data. */
export type RecordLock = { schema: string; table: string; index: string | null; mode: string; records: string[] };

export type DeadlockSide = {
  connectionId: number | null;
  statement: string;
  holds: RecordLock | null;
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
      return {
        connectionId: connectionId ? Number(connectionId) : null,
        statement: statement.trim(),
        holds: parseLock(parts.find((part) => part.startsWith("HOLDS"))),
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
  return {
    schema: plain(schema),
    table: plain(table),
    index: index?.replace(/^`|`$/g, "") ?? null,
    mode,
    records: Array.from(text.matchAll(/^Record lock, heap no (\d+)/gm), ([, heap]) => `${table}:${page}:${heap}`),
  };
}

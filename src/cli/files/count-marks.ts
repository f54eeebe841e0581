/** Gives how often some ASCII characters occur in all. That bounds a parser's work, and takes a fraction of its time. */
export function countMarks(bytes: Buffer): (marks: string) => number {
  const counts = new Uint32Array(256);
  for (let at = 0; at < bytes.length; at++) (counts[bytes[at] as number] as number)++;
  return (marks) => Buffer.from(marks).reduce((sum, mark) => sum + (counts[mark] as number), 0);
}

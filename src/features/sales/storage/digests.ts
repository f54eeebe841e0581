import { hash } from "node:crypto";

// The digests in `sg_keys`, in hexadecimal. They are salted by the database's secret, so nobody can aim for another's. Two
// that agree in their first 4 bytes only share a page. All 12 agreeing is not to be expected in 10^12 rows.

function saltedHex(salt: string | undefined, text: string, bytes: number): string {
  if (!salt) throw new Error("A key or a total was asked for without the database's salt.");
  return hash("sha256", salt + text).slice(0, 2 * bytes);
}

/** How the digests of all the user's rows begin, and those of a few other users'. */
export const userPrefix = (salt: string | undefined, userId: string): string => saltedHex(salt, userId, 4);

export const totalDigest = (salt: string | undefined, userId: string): string => saltedHex(salt, userId, 12);

export const keyDigest = (salt: string | undefined, userId: string, key: string): string =>
  userPrefix(salt, userId) + saltedHex(salt, `${userId}\n${key}`, 8);

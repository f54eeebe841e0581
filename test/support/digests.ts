// The digests in `sg_keys` as SQL, in the migration's way, for statements that stand in for Stockgate's.

const SALT = "(select hex(left(secret, 12)) from sg_secrets where name = 'keys')";

const saltedHex = (text, bytes) => `left(sha2(concat(${SALT}, ${text}), 256), ${2 * bytes})`;

export const totalDigest = (userId) => `unhex(${saltedHex(userId, 12)})`;

export const keyDigest = (userId, key) =>
  `unhex(concat(${saltedHex(userId, 4)}, ${saltedHex(`${userId}, '\\n', ${key}`, 8)}))`;

import { createCipheriv, createDecipheriv, createHmac } from "node:crypto";

const CIPHER = "aes-256-gcm";
const ADDRESS_BYTES = 12;
const SERIAL_BYTES = 6;
const HEAD_BYTES = ADDRESS_BYTES + SERIAL_BYTES;
const TAG_BYTES = 16;
const NONCE_BYTES = 12;
/** The last bytes of the serial count the messages under one key: 2^24, where AES-GCM allows 2^32. */
const COUNT_BYTES = 3;

/** `from` is a gateway's address, in 24 hexadecimal digits. It must never use a `serial` twice. */
export type Envelope = { from: string; serial: number; text: string };

/** Each sender has keys of its own, one after another. Under each, the serial keeps the nonces apart. */
function keyAndNonce(key: Buffer, head: Buffer): [Buffer, Buffer] {
  return [createHmac("sha256", key).update(head.subarray(0, -COUNT_BYTES)).digest(), head.subarray(-NONCE_BYTES)];
}

/** Only a holder of `key` can read the result, or make one like it. It opens only for the recipient `to`. */
export function seal(key: Buffer, to: string, { from, serial, text }: Envelope): Buffer {
  const head = Buffer.alloc(HEAD_BYTES);
  head.write(from, "hex");
  head.writeUIntBE(serial, ADDRESS_BYTES, SERIAL_BYTES);
  const cipher = createCipheriv(CIPHER, ...keyAndNonce(key, head)).setAAD(Buffer.from(to));
  return Buffer.concat([head, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
}

/** Null for anything that was not sealed with this key, for this recipient. */
export function unseal(key: Buffer, to: string, bytes: Buffer): Envelope | null {
  if (bytes.length < HEAD_BYTES + TAG_BYTES) return null;
  const head = bytes.subarray(0, HEAD_BYTES);
  const decipher = createDecipheriv(CIPHER, ...keyAndNonce(key, head))
    .setAAD(Buffer.from(to))
    .setAuthTag(bytes.subarray(-TAG_BYTES));
  const plain = decipher.update(bytes.subarray(HEAD_BYTES, -TAG_BYTES));
  try {
    decipher.final();
  } catch {
    return null;
  }
  const from = head.toString("hex", 0, ADDRESS_BYTES);
  return { from, serial: head.readUIntBE(ADDRESS_BYTES, SERIAL_BYTES), text: plain.toString() };
}

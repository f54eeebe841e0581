import { constants, deflateSync, inflateSync } from "node:zlib";
import { customType } from "drizzle-orm/mysql-core";
import { stringify as uuidText } from "uuid";
import type { NewEvent } from "../../ledger/events.js";
import { toIsoTime, toSqlTime, uuidBytes } from "./query.js";

// The column types of the schema, each with the way between the domain's values and the driver's.

const exactly = (type: string): string => `${type} CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin`;

/** Text that compares exactly, whatever the database's default: case, accents and trailing spaces all count. */
export const exact = customType<{ data: string; config: { type: string }; configRequired: true }>({
  dataType: ({ type }) => exactly(type),
});

/** JSON as text. MySQL need not parse it in a round, and leaves the user's keys in their order. */
export const jsonText = customType<{
  data: unknown;
  driverData: string;
  config: { type: string };
  configRequired: true;
}>({
  dataType: ({ type }) => exactly(type),
  toDriver: (value) => JSON.stringify(value),
  fromDriver: (text) => JSON.parse(text),
});

/** MySQL's own JSON, which the driver parses. */
export const jsonValue = customType<{ data: unknown; driverData: unknown }>({
  dataType: () => "json",
  toDriver: (value) => JSON.stringify(value),
});

/** Text, for values that nobody changes in place. A crowd's are alike, so they are parsed once and shared. */
export const sharedJson = customType<{
  data: unknown;
  driverData: string;
  config: { type: string };
  configRequired: true;
}>({
  dataType: ({ type }) => exactly(type),
  toDriver: (value) => JSON.stringify(value),
  fromDriver(text) {
    if (text !== lastParsed.text) lastParsed = { text, value: JSON.parse(text) };
    return lastParsed.value;
  },
});
let lastParsed: { text: string; value: unknown } = { text: "null", value: null };

export const UUID_TYPE = "binary(16)";
const NOT_HEXADECIMAL = /[^0-9a-f]/gi;

/** Several times as quick as escaping the bytes. */
export function uuidLiteral(id: string): string {
  return `x'${id.replace(NOT_HEXADECIMAL, "")}'`;
}

export const uuid = customType<{ data: string; driverData: Buffer }>({
  dataType: () => UUID_TYPE,
  toDriver: uuidBytes,
  fromDriver: (bytes) => uuidText(bytes),
});

export const utcTime = customType<{ data: string; driverData: string }>({
  dataType: () => "datetime(3)",
  toDriver: toSqlTime,
  fromDriver: toIsoTime,
});

/** COMPRESS() puts the plain text's length in front. */
const LENGTH_BYTES = 4;

/** A round's events are much alike. Packed, they cost half the time to write, and UNCOMPRESS() reads them in SQL. */
export const packedEvents = customType<{ data: NewEvent[]; driverData: Buffer }>({
  dataType: () => "longblob",
  toDriver(events) {
    const plain = Buffer.from(JSON.stringify(events));
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32LE(plain.length);
    return Buffer.concat([length, deflateSync(plain, { level: constants.Z_BEST_SPEED })]);
  },
  fromDriver: (bytes) => JSON.parse(inflateSync(bytes.subarray(LENGTH_BYTES)).toString()),
});

export const NAME = { type: "varchar(128)" };

export const KEY = { type: "varchar(255)" };

export const SIGNED = { mode: "number" } as const;

export const UNSIGNED = { mode: "number", unsigned: true } as const;

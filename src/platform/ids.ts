import { randomBytes, randomInt } from "node:crypto";

export const IDS_IN_A_BLOCK = 64;
/** An id's first four groups, which are its first ten bytes. */
const BLOCK_CHARACTERS = 23;
const RANDOM_DIGITS = 10;

/** The start of the id, in hexadecimal. Ids that were made together share it. */
export const blockOf = (id: string): string => id.slice(0, BLOCK_CHARACTERS).replaceAll("-", "");

export const isSameBlock = (id: string, other: string): boolean => id.startsWith(other.slice(0, BLOCK_CHARACTERS));

const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, "0");
const COUNTS = Array.from({ length: IDS_IN_A_BLOCK }, (_, count) => hex(count * 4, 2));

/** Version 7 UUIDs in rising order: the time, the number of the block, a count within it, and 40 random bits. */
export class IdMaker {
  private ms = 0;
  private block = 0;
  private start = "";
  private count = IDS_IN_A_BLOCK;
  private digits = "";

  readonly startBlock = (): void => {
    this.count = IDS_IN_A_BLOCK;
  };

  readonly newId = (): string => {
    if (this.count === IDS_IN_A_BLOCK) this.openBlock();
    const at = this.count * RANDOM_DIGITS;
    return this.start + COUNTS[this.count++] + this.digits.slice(at, at + RANDOM_DIGITS);
  };

  private openBlock(): void {
    const now = Date.now();
    // A random first number keeps processes apart, and leaves half of the 26 bits for counting.
    [this.ms, this.block] = now > this.ms ? [now, randomInt(2 ** 25)] : [this.ms, this.block + 1];
    const time = hex(this.ms, 12);
    this.start = `${time.slice(0, 8)}-${time.slice(8)}-7${hex(this.block >> 14, 3)}-${hex(0x8000 | (this.block & 0x3fff), 4)}-`;
    this.digits = randomBytes((IDS_IN_A_BLOCK * RANDOM_DIGITS) / 2).toString("hex");
    this.count = 0;
  }
}

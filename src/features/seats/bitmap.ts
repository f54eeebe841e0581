/** A set of ordinals, lowest bit first. It grows as needed. */
export class Bitmap {
  private bytes: Buffer;

  constructor(base64 = "") {
    this.bytes = Buffer.from(base64, "base64");
  }

  has(ordinal: number): boolean {
    return (((this.bytes[ordinal >> 3] ?? 0) >> (ordinal & 7)) & 1) === 1;
  }

  set(ordinal: number, isIn: boolean): void {
    const [at, bit] = [ordinal >> 3, 1 << (ordinal & 7)];
    if (at >= this.bytes.length) this.bytes = Buffer.concat([this.bytes], (at + 1) * 2);
    this.bytes[at] = isIn ? (this.bytes[at] as number) | bit : (this.bytes[at] as number) & ~bit;
  }

  /** Of the ordinals below `count`. */
  toBase64(count: number): string {
    return Buffer.concat([this.bytes], Math.ceil(count / 8)).toString("base64");
  }

  countBelow(count: number): number {
    let total = 0;
    for (let ordinal = 0; ordinal < count; ordinal++) if (this.has(ordinal)) total += 1;
    return total;
  }
}

/** Refuses what JSON would drop or change on the way, such as a Date, a Map or NaN. */
function refuseLossyValue(this: Record<string, unknown>, field: string, value: unknown): unknown {
  const original = this[field];
  const kept =
    typeof original === "object" && original !== null
      ? Array.isArray(original) || [Object.prototype, null].includes(Object.getPrototypeOf(original))
      : original === null ||
        (original === undefined && !Array.isArray(this)) ||
        Number.isFinite(original) ||
        ["string", "boolean"].includes(typeof original);
  if (!kept) throw new TypeError("not JSON");
  return value;
}

/** Null for a value that JSON cannot hold as it is, or in so many bytes. */
export function toJson(value: unknown, maxBytes: number): string | null {
  let values = 0;
  try {
    const json = JSON.stringify(value, function (this: Record<string, unknown>, field, each) {
      // Each takes at least a byte, so a huge value is not read to its end.
      if (each !== undefined && ++values > maxBytes) throw new RangeError("too large");
      return refuseLossyValue.call(this, field, each);
    });
    // A UTF-16 unit takes at most three bytes.
    return json.length * 3 <= maxBytes || new TextEncoder().encode(json).length <= maxBytes ? json : null;
  } catch {
    return null;
  }
}

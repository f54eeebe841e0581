/** Carries what a callback threw, so that it is never taken for an error of Stockgate's. */
export class Thrown {
  constructor(readonly error: unknown) {}
}

/** Users' code can throw anything, such as a revoked proxy, on which even `instanceof` throws. */
export function readThrown<Value>(thrown: unknown, read: (thrown: unknown) => Value): Value | undefined {
  try {
    return read(thrown);
  } catch {
    return undefined;
  }
}

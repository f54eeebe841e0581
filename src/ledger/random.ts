export interface Random {
  /** A UUID that sorts after those made earlier. */
  newId(): string;
  /** The ids that follow belong together, and apart from all that came before. A store may find them as one. */
  startBlock?(): void;
  /** A whole number below 2^48 that nobody else picks. */
  newToken(): number;
}

/** For a trial of a decision, of which nothing is stored. */
export function madeUpRandom(): Random {
  let ids = 0;
  return { newId: () => `${ids++}`, newToken: () => 0 };
}

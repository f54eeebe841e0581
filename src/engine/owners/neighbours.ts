import { LRUCache } from "lru-cache";
import type { Ports } from "../ports.js";

const MAX_SENDERS = 10_000;
/** However much a stranger sends, it costs MySQL one read in this time. */
const REFUSAL_KEEPS_MS = 500;

type Known = { isHere: boolean; askedAt: number; asking: Promise<boolean> | null };

/**
 * Tells the gateways on this very server from those on a copy of it. A copy has every secret, so its letters open.
 * Only the server can say who is connected to it.
 */
export class Neighbours {
  private readonly known = new LRUCache<string, Known>({ max: MAX_SENDERS });

  constructor(
    private readonly ports: Pick<Ports, "clock" | "presence">,
    private readonly proofKeepsMs: number,
  ) {}

  /** A proof is renewed at half its life, so a steady sender's letters never wait. */
  check(address: string, then: (isHere: boolean) => void): void {
    const known = this.known.get(address) ?? { isHere: false, askedAt: Number.NEGATIVE_INFINITY, asking: null };
    this.known.set(address, known);
    const ageMs = this.ports.clock.now() - known.askedAt;
    if (ageMs >= (known.isHere ? this.proofKeepsMs : REFUSAL_KEEPS_MS)) {
      void this.ask(address, known).then(then);
      return;
    }
    if (known.isHere && ageMs >= this.proofKeepsMs / 2) void this.ask(address, known);
    then(known.isHere);
  }

  private ask(address: string, known: Known): Promise<boolean> {
    const askedAt = this.ports.clock.now();
    const note = (isHere: boolean): boolean => Object.assign(known, { isHere, askedAt, asking: null }).isHere;
    known.asking ??= this.ports.presence.isHere(address).then(note, () => note(false));
    return known.asking;
  }
}

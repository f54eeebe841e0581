import { expect } from "vitest";
import { times } from "./world.js";

export const newKey = () => ({ idempotencyKey: crypto.randomUUID() });

/** Rows A, B and so on, with seats such as `A-1`. */
export const hall = (rows, seats) =>
  times(rows * seats, (at) => {
    const [row, place] = [String.fromCharCode(65 + Math.floor(at / seats)), (at % seats) + 1];
    return { id: `${row}-${place}`, row, place };
  });

/** Calls on a world's gateway, in few words. */
export function boxOfficeOf(world) {
  const reserve = (userId, lines, more = {}) => world.gateway.reserve({ userId, lines, ...newKey(), ...more });
  return {
    reserve,
    async create(settings) {
      const sku = crypto.randomUUID();
      expect(await world.gateway.items.create({ sku, ...settings })).toMatchObject({ ok: true });
      return sku;
    },
    async sell(userId, lines, more = {}) {
      const result = await reserve(userId, lines, { confirm: true, paymentId: crypto.randomUUID(), ...more });
      expect(result).toMatchObject({ ok: true });
      return result.reservation;
    },
    /** Checks each item's audit on the way. */
    soldOf: (...skus) =>
      Promise.all(
        skus.map(async (sku) => {
          expect(await world.gateway.items.audit(sku)).toMatchObject({ ok: true, problems: [] });
          return (await world.gateway.items.get(sku)).sold;
        }),
      ),
  };
}

// Each feature of the box office, beside the same sale without it.
import { randomUUID } from "node:crypto";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { purchasesOf } from "./headline.js";
import { checkBooks, withGateway, won } from "./library.js";
import { userOf } from "./measure.mjs";
import { oneSellOut, typedSellOut } from "./seats.mjs";

const SIZES = 12;
const PAIRS_OF_A_SIZE = 2500;

const BY_CARD_AND_ADDRESS = {
  settings: { limits: ["card", "address"].map((by) => ({ by, max: 1 })) },
  atHold: () => ({ identities: { address: randomUUID() } }),
  atPayment: () => ({ identities: { card: randomUUID() } }),
};

/** As many buyers as pairs hold one and pay. `lineOf` says which size each asks for. */
const sizesSoldOut = (lineOf) => (database, load) =>
  withGateway(database, {}, async (gateway) => {
    async function sellOut(name, stock) {
      const skus = Array.from({ length: SIZES }, (_, size) => `${name}-${size}`);
      for (const sku of skus) won(await gateway.items.create({ sku, stock, perUserLimit: 1 }));
      const startedAt = performance.now();
      await drive(
        { callers: load.callers, visits: SIZES * stock, untilMs: Number.POSITIVE_INFINITY },
        async (index) => {
          const order = { userId: userOf(index), idempotencyKey: randomUUID(), waitMs: 30_000 };
          const { id } = won(await gateway.reserve({ ...order, lines: [{ ...lineOf(skus, index), quantity: 1 }] }));
          won(await gateway.confirm(id, { paymentId: randomUUID() }));
        },
      );
      const perSecond = (SIZES * stock * 1000) / (performance.now() - startedAt);
      for (const sku of skus) await checkBooks(gateway, sku, { sold: stock });
      return { perSecond };
    }
    const stock = Math.ceil(PAIRS_OF_A_SIZE * load.scale);
    await sellOut("warm-up", Math.ceil(stock / 4));
    return sellOut("shoe", stock);
  });

const inHall = (sell) => (database, load) => withGateway(database, {}, (gateway) => sell(gateway, load));

/** `runs` are the sale with the feature, and without. `reach` is the least ratio of their rates. */
export const BOX_OFFICE = [
  {
    title: "Purchases with limits by card and by address",
    runs: [purchasesOf(BY_CARD_AND_ADDRESS), purchasesOf()],
    reach: 0.5,
  },
  {
    title: "Parties of adults and children, in 50,000 seats",
    runs: [typedSellOut, oneSellOut].map(inHall),
    reach: 0.7,
  },
  {
    title: "`anyOf` over 12 sizes, from full to sold out",
    runs: [(anyOf) => ({ anyOf }), (skus, index) => ({ sku: skus[index % SIZES] })].map(sizesSoldOut),
    reach: 0.6,
  },
];

import { storeHistory } from "./history.js";
import { checkBooks, order, STOCK, withGateway, won } from "./library.js";
import { measure } from "./measure.mjs";

const BOUGHT = 50_000;

/** Every caller is the same user, who has bought the item many times and is still under its limit. */
export async function regularBuyer(database, load) {
  await storeHistory(database, BOUGHT, { buyer: "regular", unsold: STOCK / 2 });
  return withGateway(database, {}, async (gateway) => {
    const figures = await measure(async () => won(await gateway.reserve(order("regular", ["past"]))), load);
    await checkBooks(gateway, "past", { held: figures.calls, sold: BOUGHT });
    return figures;
  });
}

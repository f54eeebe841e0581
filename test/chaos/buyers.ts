import { seeded, sleep } from "./helpers.js";

const MAX_BUYERS = 1500;
const MAX_TRIES = 6;
const TRY_AGAIN = ["busy", "unavailable", "outcome_unknown", "no_reply", "not_accepted"];

/** Buyers arrive at a steady rate whatever happens. Each one's wishes follow from the seed and its number alone. */
export function startBuyers(stage, { seed, perSecond }) {
  const underWay = new Set();

  async function buy(number) {
    const random = seeded(`${seed}/${number}`);
    const { scarce } = stage;
    const carts = [["wide"], ["narrow"], [scarce], ["narrow", "wide"], ["wide", scarce], ["narrow"], [scarce]];
    // In turn, so that a pause in the sales of an item on a gateway is never chance.
    const skus = carts[number % carts.length];
    let turn = number;
    const fate = random.pick([
      "pays",
      "pays",
      "pays at once",
      "cancels",
      "walks away",
      "pays late",
      "pays and cancels",
    ]);
    const order = {
      op: "reserve",
      // Few enough for the scarce item's limit per user to bite.
      userId: String(random.below(skus.includes(scarce) ? 40 : 5000)),
      key: `${skus.join("+")}-${number}`,
      lines: skus.map((sku) => ({ sku, quantity: 1 + random.below(2) })),
      holdMs: 300 + random.below(1200),
      waitMs: random.pick([0, 500, 1000, 1000, undefined, undefined]),
      confirm: fate === "pays at once",
    };
    const [clicksTwice, asksAgain, thinksMs] = [random.chance(0.1), random.chance(0.2), random.below(300)];

    async function persist(wish) {
      for (let tries = 1; ; tries++) {
        const open = stage.gateways.filter((gateway) => gateway.open);
        const call = await stage.call(open[turn++ % open.length] ?? stage.gateways[0], wish);
        if (!TRY_AGAIN.includes(call.code) || tries === MAX_TRIES) return call;
        await sleep(tries * 150);
      }
    }
    const click = (wish) => Promise.all([persist(wish), clicksTwice && persist(wish)]);

    const [{ code, reservation }] = await click(order);
    if (code === "ok" && !order.confirm && fate !== "walks away") {
      await sleep(fate === "pays late" ? order.holdMs + thinksMs : thinksMs);
      const ops = { cancels: ["release"], "pays and cancels": ["confirm", "release"] }[fate] ?? ["confirm"];
      await Promise.all(ops.map((op) => click({ op, id: reservation.id })));
    }
    if (asksAgain) await sleep(thinksMs).then(() => persist(order));
  }

  const arrivals = setInterval(() => {
    if (underWay.size >= MAX_BUYERS) return;
    const buyer = buy(++stage.buyers).finally(() => underWay.delete(buyer));
    underWay.add(buyer);
  }, 1000 / perSecond);

  return async function stop() {
    clearInterval(arrivals);
    await Promise.all(underWay);
  };
}

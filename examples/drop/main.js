// A retailer's drop of trainers. Run it on an empty database: MYSQL_URL=mysql://… node examples/drop/main.js
import {
  againstRivals,
  auditAndClose,
  countWins,
  fromNow,
  gateway,
  must,
  newKey,
  rivalGateway,
  times,
  until,
} from "../stage.js";

const { items, queues } = gateway;
const HOUR_MS = 3_600_000;
const buy = (userId, sku, through = gateway) =>
  through.reserve({ userId, lines: [{ sku, quantity: 1 }], confirm: true, ...newKey() });

// Each of two warehouses has two pairs of each of 12 sizes. All draw on one item, which allows a card one pair.
const sizes = times(12, (at) => 36 + at);
const skusOf = (size) => [`shoe-${size}-east`, `shoe-${size}-west`];
const shoes = sizes.flatMap(skusOf);
must(await items.create({ sku: "shoe", unlimited: true, poolOnly: true, limits: [{ by: "card", max: 1 }] }));
for (const sku of shoes) must(await items.create({ sku, stock: 2, pools: ["shoe"] }));

// An entry in the raffle names a size, and another that would do.
must(await queues.create({ name: "raffle", skus: shoes, grants: "hold", drawAt: fromNow(24 * HOUR_MS) }));
const choiceOf = (at) => [{ anyOf: [sizes[at % 12], sizes[(at + 1) % 12]].flatMap(skusOf), quantity: 1 }];
const enter = (through, userId, at, card) =>
  through.queues.join("raffle", { userId, lines: choiceOf(at), identities: { card } });

const pastTheRaffle = await againstRivals(choiceOf(0), async () => {
  const fans = await Promise.all(times(60, (at) => enter(gateway, `fan-${at}`, at, `card-${at}`)));
  const bots = await Promise.all(times(10, (at) => enter(rivalGateway, `bot-${at}`, at, "one-card")));
  console.log(countWins(fans), countWins(bots)); // 60 1

  // As if the day were over.
  must(await queues.update("raffle", { drawAt: fromNow(0) }));
  await until(async () => (await queues.get("raffle")).counts.granted === 48);
  const { reservations } = await gateway.reservations.list({ sku: "shoe", status: "held" });
  const paid = await Promise.all(reservations.map(({ id }) => gateway.confirm(id, { paymentId: `pay-${id}` })));
  console.log(`${countWins(paid)} winners paid`); // 48 winners paid
});
console.log(`Rivals passed the raffle ${pastTheRaffle} times`); // Rivals passed the raffle 0 times

// More pairs come after the raffle, and twenty accounts with one card race for them through both gateways.
must(await queues.update("raffle", { endsAt: fromNow(0) }));
must(await items.adjust("shoe-42-west", { ...newKey(), delta: 20, reason: "A late delivery." }));
const order = { lines: [{ anyOf: skusOf(42), quantity: 1 }], confirm: true, identities: { card: "another-card" } };
const race = await Promise.all(
  times(20, (at) => [gateway, rivalGateway][at % 2].reserve({ userId: at, ...order, ...newKey() })),
);
console.log(countWins(race), race.find(({ ok }) => ok).reservation.lines[0].sku); // 1 shoe-42-west

// A bundle is a brush and two pairs of socks, which rivals are buying by themselves.
const SOCKS = 100_000;
must(await items.create({ sku: "socks", stock: SOCKS }));
must(await items.create({ sku: "brush", stock: 5 }));
must(await items.create({ sku: "care-kit", unlimited: true, pools: ["brush", { sku: "socks", quantity: 2 }] }));

const soldToRivals = await againstRivals([{ sku: "socks", quantity: 1 }], async () => {
  console.log(`${countWins(await Promise.all(times(8, (at) => buy(`fan-${at}`, "care-kit"))))} kits`); // 5 kits

  // For one hour, 50 pairs are cheaper. What is left then goes back by itself.
  const hour = { opensAt: fromNow(-1000), closesAt: fromNow(HOUR_MS) };
  must(await items.allocate("socks", { sku: "socks-flash", quantity: 50, perUserLimit: 1, ...hour }));
  const flash = await Promise.all(
    times(60, (at) => buy(`fan-${at % 30}`, "socks-flash", at < 30 ? gateway : rivalGateway)),
  );
  must(await items.update("socks-flash", { closesAt: fromNow(0) })); // As if the hour were over.
  await until(async () => (await items.get("socks-flash")).available === 0);
  console.log(countWins(flash), (await items.get("socks")).allocated); // 30 30
});

// At night the warehouse finds three pairs missing. Its count arrives later, and the shop has gone on selling.
const count = { unsold: SOCKS - soldToRivals - 5 * 2 - 30 - 3, asOf: fromNow(0) };
await until(() => fromNow(0) > count.asOf);
const soldSince = await againstRivals([{ sku: "socks", quantity: 1 }], async () => {
  must(await items.setStock("socks", { ...newKey(), ...count, actor: "warehouse" }));
});
console.log(soldSince > 0, (await items.get("socks")).available === count.unsold - soldSince); // true true

console.log(await auditAndClose()); // []

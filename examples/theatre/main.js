// A theatre's run of 30 nights. Run it on an empty database: MYSQL_URL=mysql://… node examples/theatre/main.js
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
const DAY_MS = 86_400_000;
const buy = (userId, lines, more) =>
  gateway.reserve({ userId, lines, confirm: true, paymentId: crypto.randomUUID(), ...newKey(), ...more });
const seatsOf = ({ lines }) => lines.flatMap(({ units }) => units).join(" ");
const adultsIn = (night, ...units) => [{ sku: `${night}-adult`, units }];
const turnOf = (queue, userId) => until(async () => (await queues.entry(queue, userId)).state === "granted");

// Every night has the same hall and two ticket types, and nobody gets more than six seats over the run.
const hall = [..."ABCDEFGHIJ"].flatMap((row) => times(10, (at) => ({ id: `${row}-${at + 1}`, row, place: at + 1 })));
const nights = times(30, (at) => `may-${at + 1}`);
must(await items.create({ sku: "run", unlimited: true, poolOnly: true, perUserLimit: 6 }));
for (const night of nights) {
  must(await items.create({ sku: night, units: hall, pools: ["run"], poolOnly: true }));
  for (const type of ["adult", "child"])
    must(await items.create({ sku: `${night}-${type}`, unlimited: true, pools: [night] }));
}
must(await items.create({ sku: "season", unlimited: true, pools: ["may-1", "may-15", "may-30"] }));
must(await items.allocate("may-1", { sku: "may-1-house", units: ["E-5", "E-6"], closesAt: fromNow(7 * DAY_MS) }));

// The public room takes over at the very moment at which the presale ends, and people may join it before then.
const tomorrow = fromNow(DAY_MS);
must(await queues.create({ name: "presale", skus: ["run"], grants: "turn", endsAt: tomorrow }));
must(await queues.create({ name: "public", skus: ["run"], grants: "turn", startsAt: tomorrow }));
const fans = times(10, (at) => `fan-${at}`);
for (const userId of fans) must(await rivalGateway.queues.join("public", { userId }));

let anas, bos;
const pastTheQueues = await againstRivals([{ sku: "may-1-adult", quantity: 1 }], async () => {
  for (const userId of ["ana", "bo"]) must(await queues.join("presale", { userId }));
  await turnOf("presale", "ana");
  anas = must(
    await buy("ana", [
      { sku: "may-1-adult", quantity: 2 },
      { sku: "may-1-child", quantity: 2 },
    ]),
  ).reservation;
  await turnOf("presale", "bo");
  bos = must(await buy("bo", [{ sku: "season", quantity: 2 }])).reservation;

  // As if the day were nearly over.
  const soon = fromNow(2000);
  must(await queues.update("presale", { endsAt: soon }));
  const sales = fans.map(async (userId) => {
    await turnOf("public", userId);
    return rivalGateway.reserve({ userId, lines: [{ sku: "may-2-adult", quantity: 5 }], confirm: true, ...newKey() });
  });
  console.log(`${countWins(await Promise.all(sales))} fans bought in their turn`); // 10 fans bought in their turn

  // Somebody comes to the door with cash, and staff sell past the room.
  const atTheDoor = { override: ["queue"], actor: "door", reason: "Paid in cash." };
  console.log(seatsOf(must(await buy("cy", adultsIn("may-1", "J-1"), atTheDoor)).reservation)); // J-1
});
console.log(`Rivals passed a queue ${pastTheQueues} times`); // Rivals passed a queue 0 times
console.log(`${seatsOf(anas)}, ${seatsOf(bos)}`); // A-1 A-2 A-3 A-6

// The rush is over, and the limit still counts every night.
must(await queues.update("public", { endsAt: fromNow(0) }));
const tooMany = await buy("ana", [{ sku: "may-9-adult", quantity: 3 }]);
console.log(tooMany.code, tooMany.sku); // limit_reached run

// A critic gets one house seat, and the other goes on sale when the allocation closes.
const houseSeatsLost = await againstRivals(adultsIn("may-1", "E-5"), async () => {
  must(await buy("critic", [{ sku: "may-1-house", units: ["E-5"] }]));
  must(await items.update("may-1-house", { closesAt: fromNow(0) }));
  await until(async () => (await items.get("may-1-house")).available === 0);
});
console.log(houseSeatsLost, (await buy("di", adultsIn("may-1", "E-6"))).ok); // 0 true

// Cy exchanges his seat for a pair that includes it, and gives the old one to a friend.
const cys = (await gateway.reservations.list({ userId: "cy" })).reservations[0];
const seatsLost = await againstRivals(adultsIn("may-1", "J-1"), async () => {
  const exchanged = must(await gateway.exchange(cys.id, { ...newKey(), lines: adultsIn("may-1", "J-1", "J-2") }));
  const gift = must(await gateway.transfer(cys.id, { ...newKey(), toUserId: "ed", lines: adultsIn("may-1", "J-1") }));
  console.log([exchanged.reservation, gift.reservation, gift.received].map(seatsOf).join(", ")); // J-1 J-2, J-2, J-1
});
console.log(`Rivals got that seat ${seatsLost} times`); // Rivals got that seat 0 times

// One night is cancelled while it is selling. Bo keeps his other two, and is owed that night's share.
const refunded = await againstRivals([{ sku: "may-15-adult", quantity: 1 }], async () => {
  must(await items.cancel("may-15", { actor: "manager", reason: "The lead is ill." }));
});
const { payments } = await gateway.reservations.toPayBack({ limit: 1000 });
const [owed] = payments.find(({ reservation }) => reservation.id === bos.id).lines;
console.log(owed.sku, owed.quantity, owed.cancelled, owed.share); // season 2 may-15 true
console.log(payments.length === refunded + 1, (await items.get("may-15")).sold, (await items.get("may-30")).sold); // true 0 2

// The day's report.
const { rows } = await gateway.sales.summary({ from: fromNow(-DAY_MS), to: fromNow(DAY_MS), per: "day" });
const total = (sku, figure) => rows.reduce((sum, row) => sum + (row.sku === sku ? row[figure] : 0), 0);
console.log(["may-1-child", "may-2-adult", "season"].map((sku) => total(sku, "sold")).join()); // 2,50,2
console.log(total("may-15-adult", "refunded") === refunded); // true

console.log(await auditAndClose()); // []

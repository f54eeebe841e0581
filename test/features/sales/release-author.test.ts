import { expect, test } from "vitest";
import { useWorld } from "../../support/world.js";

const world = useWorld();

test("a release keeps the actor and the reason among its options", async () => {
  const id = await world.hold(await world.item(1), "ana");
  await expect(world.gateway.release(id, { actor: 7 })).rejects.toMatchObject({ field: "actor" });
  const by = { actor: "sue", reason: "She rang." };
  expect(await world.gateway.release(id, by)).toMatchObject({ ok: true });
  expect((await world.events()).at(-1)).toMatchObject({ type: "reservation.released", data: by });
});

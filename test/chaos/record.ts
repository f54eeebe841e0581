/** The HTTP request for a call. */
export function requestOf({ op, id, key, userId, lines, holdMs, waitMs, confirm }) {
  if (op !== "reserve") return [`/v1/reservations/${id}/${op}`, op === "confirm" ? { paymentId: `pay-${id}` } : {}, {}];
  return ["/v1/reservations", { userId, lines, holdMs, waitMs, confirm }, { "idempotency-key": key }];
}

/** What the history keeps of a reply. */
export function outcomeOf({ status, headers, body }) {
  const reservation = status < 300 ? body : body.reservation;
  return {
    code: status < 300 ? "ok" : body.code,
    reservation: reservation && { id: reservation.id, status: reservation.status },
    replayed: headers["idempotent-replayed"] === "true",
    retryAfter: headers["retry-after"],
    sku: body.sku,
  };
}

export const failureOf = (error) => ({
  code: error.code === "ECONNREFUSED" ? "not_accepted" : "no_reply",
  error: error.code ?? error.message,
  newConnection: error.newConnection,
});

/** Makes a call, and adds it to `calls` with its reply. */
export async function recordCall(calls, gateway, wish) {
  const startedAt = Date.now();
  const outcome = await gateway.send("POST", ...requestOf(wish)).then(outcomeOf, failureOf);
  const call = { ...wish, gateway: gateway.name, startedAt, endedAt: Date.now(), ...outcome };
  calls.push(call);
  return call;
}

/** Each bug replaces one text, which must stand exactly once in its file under `src/`. */
export const BUGS = {
  "answer before COMMIT": {
    file: "engine/round.ts",
    text: "if (!(await pass.passOn()))",
    becomes: "for (const [call, answer] of written.answers) call.answer(answer); if (!(await pass.passOn()))",
  },
  "believe the counter's sold-out": {
    file: "engine/admission.ts",
    text: "if (covered.size === calls.length) return;",
    becomes: `for (const call of calls.filter((each) => !covered.has(each) && !anyNotOnSale(each.claims, now)))
      call.answer({ ok: false, code: "sold_out", sku: call.claims[0].item.sku });`,
  },
  "skip the lookup after a lost COMMIT reply": {
    file: "engine/learn-outcome.ts",
    text: 'if (!receipt) return "run_again";',
    becomes: 'return "run_again";',
  },
  "take a lost COMMIT reply for success": {
    file: "engine/round.ts",
    text: 'end: "commit_unknown", written',
    becomes: 'end: "committed", written',
  },
  "look for a COMMIT without waiting for its locks": {
    file: "engine/learn-outcome.ts",
    text: "[NO_SHARDS, locked]",
    becomes: "[NO_SHARDS]",
  },
  "trust the gates, and lock no rows": {
    file: "engine/round.ts",
    text: "locked, rowWaitMs,",
    becomes: 'locked, "none",',
  },
  "say sold-out without seeing every shard": {
    file: "engine/round.ts",
    text: "if (borrowers.size > 0)",
    becomes: "if (false)",
  },
  "keep to an item's old number of shards": {
    file: "engine/round.ts",
    text: "versions.get(item.id) === item.version",
    becomes: "versions.has(item.id)",
  },
  "let a deadline answer a call that is being committed": {
    file: "engine/call.ts",
    text: 'this.state = "taken";',
    becomes: ";",
  },
  "decide by the gateway's clock": {
    file: "engine/round.ts",
    text: "decide(view,",
    becomes: "decide({ ...view, now: new Date(clock.date()).toISOString() },",
  },
  "turn a loser away without looking for its key": {
    file: "features/sales/commands/reserve.ts",
    text: "const earlier = rows.find(RESERVATIONS_BY_KEY, command);",
    becomes: "const earlier = undefined;",
  },
  "never sweep again where a row was locked": {
    file: "features/sales/expire-holds.ts",
    text: "const answered = this.submit(hold, PATIENT_WAIT_MS).then(() => underWay.delete(hold.id));",
    becomes: `const locked = (this.engine.locked ??= new Set());
      if (locked.has(hold.id)) continue;
      const answered = this.submit(hold, PATIENT_WAIT_MS).then((result) => {
        if (result?.code === "busy") locked.add(hold.id);
        underWay.delete(hold.id);
      });`,
  },
  "sweep too seldom": {
    file: "features/sales/expire-holds.ts",
    text: "SWEEP_PAUSE_MS = ",
    becomes: "SWEEP_PAUSE_MS = 2000 + ",
  },
  "let a wrong guess overwrite a user's total": {
    file: "ledger/rows.ts",
    text: 'op: "insert", rows: [...inserted]',
    becomes: 'op: table.name === "userTotals" ? "save" : "insert", rows: [...inserted]',
  },
  "answer only half of a split crowd": {
    file: "engine/shared-lane.ts",
    text: "of rounds)",
    becomes: "of rounds.slice(0, 1))",
  },
  "move the units of a cart that has since been amended": {
    file: "ledger/decide.ts",
    text: "if (rerouted) return",
    becomes: "if (false) return",
  },
  "run a writer for a replay": {
    file: "features/sales/on-reservation.ts",
    text: "(answer.replayed === false && answer.reservation)",
    becomes: "(answer.ok && answer.reservation)",
  },
  "let the public take what an entry waits for": {
    file: "features/queues/watcher.ts",
    text: "refusalByLists(ledger, claims) ??",
    becomes: "",
  },
  "serve a queue from the back": {
    file: "features/queues/commands/grant.ts",
    text: "rows.scanned(ENTRIES, name)",
    becomes: "rows.scanned(ENTRIES, name).toReversed()",
  },
  "keep the seats of a hold that has ended": {
    file: "features/sales/reservation-changes.ts",
    text: "if (hadUnits && !hasUnits)",
    becomes: "if (false)",
  },
  "sell seats without telling MySQL's check": {
    file: "features/seats/seating.ts",
    text: "this.newlyOwned.add(ordinal);",
    becomes: "",
  },
  "let an owner decide a call after its fence": {
    file: "ledger/fence.ts",
    text: "from <= now && now <= until",
    becomes: "true",
  },
  "take a silent owner's call for one that never ran": {
    file: "engine/owners/sender.ts",
    text: 'call.comeBack({ tag, from, until, side: "sender" });',
    becomes: "",
  },
  "let a late payment take the units of a paused or cancelled item": {
    file: "features/sales/taking.ts",
    text: "=> anyNotOnSale(more, now, skips);",
    becomes: '=> (skips?.includes("times") ? null : anyNotOnSale(more, now, skips));',
  },
  "go on counting an entry that a new one has replaced": {
    file: "features/queues/entries.ts",
    text: "if (ended) count(tally, ended, -1);",
    becomes: "",
  },
  "put back on sale the units that an item is short of": {
    file: "ledger/decide.ts",
    text: "if (item.short > 0)",
    becomes: "if (false)",
  },
  "forget the key of a refund or an adjustment": {
    file: "features/items/keyed.ts",
    text: 'if ("ok" in answer && answer.ok)',
    becomes: "if (false)",
  },
  "pass a limit with a card that is first given at payment": {
    file: "features/sales/commands/confirm.ts",
    text: "refusalByLimits(ledger, added, claims) !== null",
    becomes: "false",
  },
  "pass a limit by halving its window": {
    file: "features/sales/limits.ts",
    text: "Date.parse(now) - windowMs;",
    becomes: "Date.parse(now) - windowMs / 2;",
  },
  "pass a limit with a gift": {
    file: "features/sales/commands/transfer.ts",
    text: "refusalByLimits(ledger, holdersOf(receiver), given)",
    becomes: "null",
  },
  "free in between the units of a transfer": {
    file: "features/sales/commands/transfer.ts",
    text: "countForLimits(ledger, received, given, 1);",
    becomes: `countForLimits(ledger, received, given, 1);
      for (const { item, homeShard, units } of given) ledger.stockOf(item).move(homeShard, units, "sold", "available");`,
  },
  "free in between the units that an exchange keeps": {
    file: "features/sales/commands/amend.ts",
    text: "stored, surplusOf(before, after), state",
    becomes: 'stored, state === "sold" ? before : surplusOf(before, after), state',
  },
  "leave free in between, at their source, the units of a move": {
    file: "features/items/commands/move.ts",
    text: "from.adjust(-count);",
    becomes: "",
  },
};

import { messageOf } from "../../ledger/errors.js";

const ALLOW = "Allow it with: ACL SETUSER <user>";

/** Why a Redis that answers will not do the work, by the word that its reply has. */
export const REFUSALS = {
  OOM: { fault: "is out of memory", remedy: "Free some of its memory, or raise maxmemory." },
  NOPERM: { fault: "denies this user a key or a command", remedy: `${ALLOW} ~<keyPrefix>sg:* +@all -@dangerous` },
  MISCONF: { fault: "refuses writes, since it cannot save to its disk", remedy: "Read its log." },
};

export const NO_CHANNELS = {
  fault: "denies this user its pub/sub channels, so gateways cannot share a hot item or each other's figures",
  remedy: `${ALLOW} &<keyPrefix>sg:* +@pubsub`,
};

export function refusalIn(error: unknown): keyof typeof REFUSALS | undefined {
  // Redis 6 words a refusal inside a script as an error of the script.
  const message = messageOf(error).replace(/user executing the script can't|ACL failure in script/, "NOPERM");
  return (Object.keys(REFUSALS) as (keyof typeof REFUSALS)[]).find((word) => new RegExp(`\\b${word}\\b`).test(message));
}

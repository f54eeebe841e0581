import { ownArguments, REMOTE_CALLS } from "./remote-calls.js";

type Method = (...args: unknown[]) => unknown;

const WITH_OPTIONS = ["reserve", "confirm", "release", "extend", "amend", "refund"];

const ARGUMENT_COUNTS: [call: string, count: number][] = [
  ...Object.entries(REMOTE_CALLS).map(([call, { args }]): [string, number] => [
    call,
    args + Number(WITH_OPTIONS.includes(call)),
  ]),
  ...Object.entries({ "rehearsals.begin": 1, "rehearsals.end": 1, withLock: 3, lockRows: 4, once: 3, transition: 5 }),
];

/** Has each of the gateway's calls reject an argument that it does not take. */
export function refuseExtraArguments(gateway: object): void {
  for (const [call, count] of ARGUMENT_COUNTS) {
    const [first, second] = call.split(".") as [string, string?];
    const [owner, name]: [Record<string, Method>, string] = second
      ? [Object(gateway)[first], second]
      : [gateway, first];
    const method = owner[name] as Method;
    owner[name] = (...given) => {
      try {
        return method(...ownArguments(call, count, given));
      } catch (error) {
        return Promise.reject(error);
      }
    };
  }
}

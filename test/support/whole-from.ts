import { InvalidArgumentError } from "commander";

/** Reads a flag of a test script. */
export const wholeFrom = (least) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) < 2 ** 31) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${2 ** 31 - 1}.`);
};

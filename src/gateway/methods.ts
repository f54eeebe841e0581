import type { Attributed } from "../ledger/events.js";
import type { Given } from "../ledger/parse.js";
import { type Context, checkArguments, type Operation } from "../platform/operations/operation.js";
import { ownArguments } from "../platform/operations/wire.js";
import { outcomeOfAnswer, traceCall } from "../platform/tracing/call-span.js";
import { isTracing } from "../platform/tracing/registry.js";
import type { CallOptions } from "./call-options.js";
import { splitAttribution, wayOf } from "./call-options.js";
import type { InFlight } from "./in-flight.js";
import type { Declared } from "./operations.js";
import { OPERATIONS } from "./operations.js";

type Run = { run(context: Context, ...args: never): unknown };
type RunArguments<Op> = Op extends { run(context: Context, ...args: infer Args): unknown } ? Args : never;
type GivenArguments<Args> = { [At in keyof Args]: Given<Args[At]> | (undefined extends Args[At] ? null : never) };
type ResultOf<Op> = Op extends Run ? ReturnType<Op["run"]> : never;

export type PlainMethod<Op> = (...args: GivenArguments<RunArguments<Op>>) => ResultOf<Op>;

type MethodWithOptions<Op, Options> = (
  ...args: [...GivenArguments<RunArguments<Op>>, options?: Options]
) => ResultOf<Op>;

type MethodsOf<Group, Data> = {
  [Name in keyof Group]: Group[Name] extends { run: unknown; takesOptions?: infer Options }
    ? true extends Options
      ? MethodWithOptions<Group[Name], CallOptions<Data>>
      : "attributed" extends Options
        ? MethodWithOptions<Group[Name], CallOptions<Data> | (CallOptions<Data> & Attributed)>
        : PlainMethod<Group[Name]>
    : MethodsOf<Group[Name], Data>;
};

/** The library's method for each operation. */
export type Methods<Data> = MethodsOf<Declared, Data>;

export type Method = (...args: unknown[]) => Promise<unknown>;

export function createMethods<Data>(context: Context, calls: InFlight): Methods<Data> {
  const methods: Record<string, unknown> = {};
  for (const [path, operation] of OPERATIONS) {
    const method = methodOf(path, operation, context, calls);
    const [group, name] = path.split(".") as [string, string?];
    methods[group] = name ? { ...Object(methods[group]), [name]: method } : method;
  }
  return methods as Methods<Data>;
}

/** Every call of an operation passes through here, whichever way it came in. */
function methodOf(path: string, operation: Operation, context: Context, calls: InFlight): Method {
  const { args, takesOptions = false, writes, throwsBusy } = operation;
  const count = args.length + (takesOptions ? 1 : 0);
  const { writerNames } = context.engine.ports.store;

  function run(given: unknown[]): Promise<unknown> {
    const own = checkArguments(operation, ownArguments(path, count, given));
    if (takesOptions === "attributed" && own[args.length]) {
      const { by, options } = splitAttribution(own[args.length]);
      return operation.run({ ...context, by, way: wayOf(options, writerNames) }, ...own);
    }
    const way = takesOptions ? wayOf(own[args.length], writerNames) : null;
    return operation.run(way ? { ...context, way } : context, ...own);
  }

  function enter(given: unknown[], work: () => Promise<unknown>): Promise<unknown> {
    if (!writes || throwsBusy) return calls.read(work);
    const hasTransaction = takesOptions && (given[args.length] as { tx?: unknown } | null | undefined)?.tx;
    return hasTransaction ? calls.writeAsCaller(work) : calls.write(work);
  }

  return (...given) => {
    const work = (): Promise<unknown> => run(given);
    if (!isTracing()) return enter(given, work);
    return traceCall(path, (follow) => enter(given, () => follow(work)), outcomeOfAnswer);
  };
}

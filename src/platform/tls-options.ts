import { codeOf, invalidRequest } from "../ledger/errors.js";

export type Option = readonly [name: string, value: unknown];

/** In a URL, `?ssl` with no value asks for TLS. */
export function optionsInQuery(query: URLSearchParams): [name: string, text: string][] {
  // So does one that follows a mistyped separator, and would pass for a part of the value before it.
  const repaired = new URLSearchParams(query.toString().replace(/%3[FB]([\w-]*(?:ssl|tls)[\w-]*)%3D/gi, "&$1="));
  return Array.from(repaired, ([name, text]) => [name, text === "" && /ssl|tls/i.test(name) ? "true" : text]);
}

export type Driver = {
  field: "mysql" | "redis";
  /** The driver's own name for its TLS settings. */
  tlsOption: string;
  /** Its other options with TLS in their names. */
  alsoKnows?: readonly string[];
  /** The settings that it has built in under a name, if any. */
  profile(name: string): object | undefined;
  readFile(path: string): string;
};

type Settings = { ca?: unknown; cert?: unknown; key?: unknown; rejectUnauthorized?: boolean };

export type TlsRequest = {
  /** Undefined if no option asks for TLS. */
  tls: Settings | undefined;
  /** Whether an option insists that the certificate names the host. */
  checksName: boolean;
  /** Whether an option asks for TLS where the server offers it, and none insists on it. */
  prefersTls: boolean;
  others: Record<string, unknown>;
};

type Wish = "plain text" | "prefer" | "encrypt" | "trust anyone" | "check authority" | "check name";
type Meanings = readonly (readonly [value: RegExp, wishes: readonly Wish[]])[];

const YES = /^(true|1|yes|on|enabled?|required?)$/;
const NO = /^(false|0|no|off|disabled?|none|null)$/;

const MODES: Meanings = [
  [NO, ["plain text"]],
  [YES, ["encrypt"]],
  [/^(prefer|preferred|allow)$/, ["prefer"]],
  [/^trust$/, ["encrypt"]],
  [/^(skipverify|noverify|acceptinvalidcerts|insecure)$/, ["encrypt", "trust anyone"]],
  [/^(strict|verifyca)$/, ["encrypt", "check authority"]],
  [/^(verifyidentity|verifyfull)$/, ["encrypt", "check name"]],
];

/** Names and values as other drivers spell them, in lower case and without punctuation. */
const SWITCHES: readonly (readonly [name: RegExp, meanings: Meanings])[] = [
  [/^((use|require|enable)?(ssl|tls)(mode|accept|enabled?|required)?|secure|encrypt|requiresecuretransport)$/, MODES],
  [
    /^scheme$/,
    [
      [/^(tls|ssl|rediss)$/, ["encrypt"]],
      [/^/, []],
    ],
  ],
  [
    /^(rejectunauthorized|(ssl)?verify(server)?cert(ificate)?|sslcertreqs)$/,
    [
      [/^(false|0|no|off|(cert)?none)$/, ["trust anyone"]],
      [/^(true|1|yes|on|(cert)?required)$/, ["encrypt", "check authority"]],
    ],
  ],
  [
    /^((ssl)?verifyidentity|sslcheckhostname)$/,
    [
      [NO, []],
      [YES, ["encrypt", "check name"]],
    ],
  ],
];

const FILES = [
  ["ca", /^(ssl|tls)(ca|cacerts?|cafile|rootcert)$/],
  ["cert", /^(ssl|tls)cert(file)?$/],
  ["key", /^(ssl|tls)key(file)?$/],
] as const;

/** Where other libraries nest their TLS settings. */
const NESTS = ["socket", "redisOptions", "dialectOptions"];

const simplified = (text: string): string => text.toLowerCase().replace(/[-_. ]/g, "");

/** A URL's JSON can make an object that `String` throws on. */
const textOf = (value: unknown): string => (typeof value === "object" && !Buffer.isBuffer(value) ? "" : String(value));

/**
 * Both drivers ignore an option that they do not know, and connect in plain text. So each option that speaks of TLS is
 * either translated or refused. Where two disagree, the safer wins.
 */
export function readTlsOptions(options: Iterable<Option>, driver: Driver): TlsRequest {
  const wishes = new Set<Wish>();
  const given: Settings = {};
  const files: Settings = {};
  const others: Option[] = [];
  let unsupported: string | undefined;
  for (const [name, value] of options) {
    const word = simplified(name);
    const meanings = SWITCHES.find(([pattern]) => pattern.test(word))?.[1];
    const part = FILES.find(([, pattern]) => pattern.test(word))?.[0];
    const settings = meanings === MODES ? settingsIn(value, driver) : undefined;
    if (!meanings && !speaksOfTls([name, value], driver)) others.push([name, value]);
    else if (value === undefined || value === null || value === "") continue;
    else if (settings) {
      Object.assign(given, settings);
      wishes.add("encrypt");
    } else if (meanings) for (const wish of wishesIn([name, value], meanings, driver)) wishes.add(wish);
    else if (part) {
      if (value !== "system") files[part] = pemIn([name, value], driver);
      wishes.add("encrypt");
    } else unsupported ??= name;
  }
  const prefersTls = wishes.has("prefer") && !wishes.has("encrypt");
  const isTurnedOff = wishes.has("plain text") && !wishes.has("encrypt") && !prefersTls;
  if (unsupported !== undefined && !isTurnedOff) throw refusal(unsupported, "is not supported", driver);
  const tls = wishes.has("encrypt") ? withChecks({ ...given, ...asMeant(files, given) }, wishes) : undefined;
  return { tls, checksName: wishes.has("check name"), prefersTls, others: Object.fromEntries(others) };
}

function speaksOfTls([name, value]: Option, { alsoKnows = [] }: Driver): boolean {
  if (NESTS.includes(name)) return Boolean(Object(value).tls || Object(value).ssl);
  return /ssl|tls|certificate/i.test(name) && !alsoKnows.includes(name);
}

function settingsIn(value: unknown, driver: Driver): object | undefined {
  if (typeof value === "string") return driver.profile(value);
  return typeof value === "object" && value !== null ? value : undefined;
}

function wishesIn([name, value]: Option, meanings: Meanings, driver: Driver): readonly Wish[] {
  const wishes = meanings.find(([pattern]) => pattern.test(simplified(textOf(value))))?.[1];
  if (wishes) return wishes;
  throw refusal(name, "has a value that is not understood", driver);
}

function pemIn([name, value]: Option, driver: Driver): string {
  let text = textOf(value);
  try {
    if (!text.includes("-----BEGIN ")) text = driver.readFile(text);
  } catch (error) {
    throw refusal(name, `names a file that cannot be read (${codeOf(error)})`, driver);
  }
  if (text.includes("-----BEGIN ")) return text;
  throw refusal(name, "names a file that is not in PEM format", driver);
}

/** A certificate with no key cannot be the client's. Prisma's `sslcert` is the authority's. */
function asMeant(files: Settings, given: Settings): Settings {
  const { cert, ...rest } = files;
  return cert && !files.key && !given.key ? { ca: cert, ...rest } : files;
}

function withChecks(settings: Settings, wishes: ReadonlySet<Wish>): Settings {
  if (wishes.has("check authority") || wishes.has("check name")) return { ...settings, rejectUnauthorized: true };
  return wishes.has("trust anyone") && !settings.ca ? { rejectUnauthorized: false, ...settings } : settings;
}

function refusal(name: string, fault: string, { field, tlsOption }: Driver): Error {
  // In a badly encoded URL, a "name" can be a piece of the password.
  const option = /^[\w.;-]{1,40}$/.test(name) ? `the TLS option ${name}, which` : "a TLS option that";
  const instead = `Use ${tlsOption}=true, with the authority in ${field.toUpperCase()}_TLS_CA or ${tlsOption}.ca if it is private`;
  return invalidRequest(field, `has ${option} ${fault}. ${instead}`);
}

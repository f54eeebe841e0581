import type { Address } from "../data/address.js";
import type { Watch } from "../data/watch-fleet.js";

export type ViewProps = { query: Address["query"]; watch: Watch };

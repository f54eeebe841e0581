export { type ErrorCode, StockgateError } from "./domain/errors.js";
export type { ConfirmInput, CreateItemInput, ListItemsQuery, ReserveInput } from "./domain/inputs.js";
export type { Logger } from "./domain/logger.js";
export type {
  Audit,
  AuditProblem,
  AuditResult,
  Item,
  ItemPage,
  ItemResult,
  RebalanceResult,
  Refusal,
  Reservation,
  ReservationLine,
  ReservationResult,
  ReservationStatus,
} from "./domain/types.js";
export { createGateway } from "./gateway/create-gateway.js";
export type { Gateway } from "./gateway/gateway.js";
export { migrate } from "./gateway/migrate.js";
export type { GatewayOptions, MigrateOptions } from "./gateway/options.js";

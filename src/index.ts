export type { OpenTransaction } from "./diagnostics/connections.js";
export type { CurrentWaits } from "./diagnostics/current-waits.js";
export type { Health, HealthLine, NextStage } from "./diagnostics/health.js";
export type { LockWait } from "./diagnostics/lock-waits.js";
export type { Stats, SubjectStats } from "./diagnostics/stats.js";
export { type ErrorCode, StockgateError } from "./domain/errors.js";
export type {
  AdjustInput,
  ConfirmInput,
  CreateItemInput,
  ExtendInput,
  ListEventsQuery,
  ListItemsQuery,
  ListReservationsQuery,
  RefundInput,
  RehearsalInput,
  ReserveInput,
  UpdateItemInput,
} from "./domain/inputs.js";
export type { LockMode, LockOptions, LockOutcome, LockRecord, OnceOptions } from "./domain/lock-options.js";
export type { Logger } from "./domain/logger.js";
export type {
  AdjustResult,
  Audit,
  AuditProblem,
  AuditResult,
  Event,
  EventPage,
  Item,
  ItemPage,
  ItemResult,
  RebalanceResult,
  Refusal,
  Reservation,
  ReservationLine,
  ReservationPage,
  ReservationResult,
  ReservationStatus,
} from "./domain/types.js";
export type { CallOptions } from "./gateway/call-options.js";
export { createGateway } from "./gateway/create-gateway.js";
export type { Gateway } from "./gateway/gateway.js";
export { migrate } from "./gateway/migrate.js";
export type { GatewayOptions, LockSettings, MigrateOptions } from "./gateway/options.js";
export type { OnceResult } from "./locks/once.js";
export { defineStateMachine, type StateMachine } from "./locks/state-machine.js";
export type { TransitionResult } from "./locks/transition.js";
export { updateVersioned } from "./locks/update-versioned.js";
export type { LockTransaction } from "./mysql/user-drizzle.js";

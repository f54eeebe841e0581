export type { ConsumeOptions, ConsumerStatus, SetAsidePage, WebhookSettings } from "./domain/consumers.js";
export type {
  ArchiveResult,
  CancelResult,
  EndingInput,
  EraseResult,
  PruneInput,
  PruneResult,
} from "./domain/ending.js";
export { type ErrorCode, StockgateError } from "./domain/errors.js";
export type { Event, EventOf, EventPage, EventType, TypedEvent } from "./domain/events.js";
export type { Given } from "./domain/given.js";
export type {
  AmendInput,
  ConfirmInput,
  ExtendInput,
  ListEventsQuery,
  ListItemsQuery,
  ListReservationsQuery,
  RehearsalInput,
  SetStockInput,
  UnitInput,
  UpdateItemInput,
} from "./domain/inputs.js";
export type { LockMode, LockOptions, LockOutcome, LockRecord, OnceOptions } from "./domain/lock-options.js";
export type { Logger } from "./domain/logger.js";
export type { CreateQueueInput, JoinInput, ListQueuesQuery, UpdateQueueInput } from "./domain/queues/inputs.js";
export type {
  Entry,
  EntryResult,
  PublicEntry,
  Queue,
  QueueAudit,
  QueuePage,
  QueueResult,
} from "./domain/queues/types.js";
export type {
  Match,
  Matches,
  PayBack,
  PayBackPage,
  PayBackQuery,
  SettleInput,
  SettleResult,
} from "./domain/support.js";
export type {
  AdjustResult,
  AmendResult,
  Audit,
  AuditProblem,
  AuditResult,
  ConfirmResult,
  ExtendResult,
  Item,
  ItemPage,
  ItemResult,
  RebalanceResult,
  RefundResult,
  Refusal,
  ReleaseResult,
  Reservation,
  ReservationLine,
  ReservationPage,
  ReservationResult,
  ReservationStatus,
  ReserveResult,
  SetStockResult,
} from "./domain/types.js";
export type { Availability, Unit, UnitPlan } from "./domain/units/types.js";
export type { WriterChange } from "./domain/writers.js";
export type { CallOptions } from "./gateway/call-options.js";
export { createGateway } from "./gateway/create-gateway.js";
export type { RunningConsumer } from "./gateway/feed-calls.js";
export type { Gateway } from "./gateway/gateway.js";
export type {
  AdjustInput,
  AdjustRequest,
  CreateItemInput,
  CreateItemRequest,
  RefundInput,
  RefundRequest,
  ReserveInput,
  ReserveRequest,
} from "./gateway/input-types.js";
export { migrate } from "./gateway/migrate.js";
export type { GatewayOptions, LockSettings, MigrateOptions } from "./gateway/options.js";
export type { OnceResult } from "./locks/once.js";
export { defineStateMachine, type StateMachine } from "./locks/state-machine.js";
export type { TransitionResult } from "./locks/transition.js";
export { updateVersioned } from "./locks/update-versioned.js";
export type { Fleet, FleetGateway } from "./metrics/fleet.js";
export type { Health, HealthLine, NextStage } from "./metrics/health.js";
export type { Stats, SubjectStats } from "./metrics/stats.js";
export type { LockTransaction } from "./mysql/user/user-drizzle.js";
export type { Writer } from "./mysql/user/writers.js";
export type { OpenTransaction } from "./tools/lock-waits/connections.js";
export type { CurrentWaits } from "./tools/lock-waits/current-waits.js";
export type { LockWait } from "./tools/lock-waits/lock-waits.js";

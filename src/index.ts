export type { ConsumeOptions, ConsumerStatus, SetAsidePage, WebhookSettings } from "./features/feed/consumers.js";
export type { ListEventsQuery } from "./features/feed/inputs.js";
export type { AllocateResult } from "./features/items/allocations.js";
export type { MoveResult } from "./features/items/commands/move.js";
export type {
  AdjustInput,
  AllocateInput,
  CreateItemInput,
  ListItemsQuery,
  MoveInput,
  SetStockInput,
  UpdateItemInput,
} from "./features/items/inputs.js";
export type { AdjustResult, ItemPage, ItemResult, RebalanceResult, SetStockResult } from "./features/items/types.js";
export type { LockOptions, OnceOptions } from "./features/locks/lock-options.js";
export type { OnceResult } from "./features/locks/once.js";
export { defineStateMachine, type StateMachine } from "./features/locks/state-machine.js";
export type { TransitionResult } from "./features/locks/transition.js";
export { updateVersioned } from "./features/locks/update-versioned.js";
export type {
  CreateQueueInput,
  JoinInput,
  ListEntriesQuery,
  ListQueuesQuery,
  UpdateQueueInput,
} from "./features/queues/inputs.js";
export type {
  Entry,
  EntryPage,
  EntryResult,
  PublicEntry,
  Queue,
  QueueAudit,
  QueuePage,
  QueueResult,
  Situation,
} from "./features/queues/types.js";
export type { RehearsalInput } from "./features/retention/rehearsals.js";
export type {
  ArchiveResult,
  CancelResult,
  EndingInput,
  EraseResult,
  PruneInput,
  PruneResult,
} from "./features/retention/types.js";
export type {
  AmendInput,
  ConfirmInput,
  ExtendInput,
  ListReservationsQuery,
  RefundInput,
  ReserveInput,
  TransferInput,
} from "./features/sales/inputs.js";
export type {
  AmendResult,
  ConfirmResult,
  ExchangeResult,
  ExtendResult,
  RefundResult,
  ReleaseResult,
  Reservation,
  ReservationLine,
  ReservationPage,
  ReservationResult,
  ReservationStatus,
  ReserveResult,
  TransferResult,
  Writer,
  WriterChange,
} from "./features/sales/types.js";
export type { UnitInput } from "./features/seats/new-units.js";
export type { Availability, Unit, UnitPlan } from "./features/seats/types.js";
export type {
  Audit,
  AuditProblem,
  AuditResult,
  Match,
  Matches,
  PayBack,
  PayBackPage,
  PayBackQuery,
  SalesQuery,
  SalesRow,
  SalesSummary,
  SettleInput,
  SettleResult,
} from "./features/support/types.js";
export type { CallOptions } from "./gateway/call-options.js";
export { createGateway } from "./gateway/create-gateway.js";
export type { Gateway } from "./gateway/gateway.js";
export { migrate } from "./gateway/migrate.js";
export type { GatewayOptions, LockSettings, MigrateOptions } from "./gateway/options.js";
export type { RunningConsumer } from "./gateway/start-feed.js";
export { type ErrorCode, StockgateError } from "./ledger/errors.js";
export type { Event, EventOf, EventPage, EventType, Override, TypedEvent } from "./ledger/events.js";
export type { Item, Limit } from "./ledger/item.js";
export type { Given } from "./ledger/parse.js";
export type { Refusal } from "./ledger/refusals.js";
export type { Logger } from "./platform/logger.js";
export type { Fleet, FleetGateway } from "./platform/metrics/fleet.js";
export type { Health, HealthLine, NextStage } from "./platform/metrics/health.js";
export type { LockMode, LockOutcome, LockRecord } from "./platform/metrics/lock-record.js";
export type { Stats, SubjectStats } from "./platform/metrics/stats.js";
export type { MigrationProgress } from "./platform/mysql/migrator.js";
export type { LockTransaction } from "./platform/mysql/user/user-drizzle.js";
export type { OpenTransaction } from "./tools/lock-waits/connections.js";
export type { CurrentWaits } from "./tools/lock-waits/current-waits.js";
export type { LockWait } from "./tools/lock-waits/lock-waits.js";

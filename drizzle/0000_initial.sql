CREATE TABLE `sg_event_batches` (
	`id` bigint unsigned AUTO_INCREMENT NOT NULL,
	`token` bigint unsigned NOT NULL,
	`position` bigint unsigned,
	`at` datetime(3) NOT NULL,
	`count` int unsigned NOT NULL,
	`events` longblob NOT NULL,
	CONSTRAINT `sg_event_batches_id` PRIMARY KEY(`id`),
	CONSTRAINT `sg_event_batches_position_unique` UNIQUE(`position`)
);
--> statement-breakpoint
CREATE TABLE `sg_installation` (
	`singleton` tinyint NOT NULL,
	`id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_installation_singleton` PRIMARY KEY(`singleton`)
);
--> statement-breakpoint
CREATE TABLE `sg_items` (
	`id` bigint unsigned AUTO_INCREMENT NOT NULL,
	`sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`version` int unsigned NOT NULL,
	`stock` bigint unsigned NOT NULL,
	`shards` smallint unsigned NOT NULL,
	`per_user_limit` bigint unsigned,
	`opens_at` datetime(3),
	`closes_at` datetime(3),
	`paused` boolean NOT NULL,
	`pools` json NOT NULL,
	`category` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	CONSTRAINT `sg_items_id` PRIMARY KEY(`id`),
	CONSTRAINT `sg_items_sku_unique` UNIQUE(`sku`)
);
--> statement-breakpoint
CREATE TABLE `sg_other_draws` (
	`item_id` bigint unsigned NOT NULL,
	`reservation_id` binary(16) NOT NULL,
	CONSTRAINT `sg_other_draws_item_id_reservation_id_pk` PRIMARY KEY(`item_id`,`reservation_id`)
);
--> statement-breakpoint
CREATE TABLE `sg_payments` (
	`payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`reservation_id` binary(16) NOT NULL,
	CONSTRAINT `sg_payments_payment_id_reservation_id_pk` PRIMARY KEY(`payment_id`,`reservation_id`)
);
--> statement-breakpoint
CREATE TABLE `sg_reservations` (
	`id` binary(16) NOT NULL,
	`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`confirmed_at_once` boolean NOT NULL,
	`item_id` bigint unsigned NOT NULL,
	`status` enum('held','confirmed','released','expired','refund_due','refunded') NOT NULL,
	`lines` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`created_at` datetime(3) NOT NULL,
	`updated_at` datetime(3) NOT NULL,
	`confirmed_at` datetime(3),
	`expires_at` datetime(3),
	`payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`metadata` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	CONSTRAINT `sg_reservations_id` PRIMARY KEY(`id`),
	CONSTRAINT `sg_reservations_user_key` UNIQUE(`user_id`,`idempotency_key`)
);
--> statement-breakpoint
CREATE TABLE `sg_shards` (
	`item_id` bigint unsigned NOT NULL,
	`shard` smallint unsigned NOT NULL,
	`version` int unsigned NOT NULL,
	`available` bigint unsigned NOT NULL,
	`held` bigint NOT NULL,
	`sold` bigint NOT NULL,
	`demand` bigint unsigned NOT NULL,
	CONSTRAINT `sg_shards_item_id_shard_pk` PRIMARY KEY(`item_id`,`shard`)
);
--> statement-breakpoint
CREATE TABLE `sg_user_totals` (
	`item_id` bigint unsigned NOT NULL,
	`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`units` bigint NOT NULL,
	CONSTRAINT `sg_user_totals_item_id_user_id_pk` PRIMARY KEY(`item_id`,`user_id`)
);
--> statement-breakpoint
CREATE INDEX `sg_reservations_deadline` ON `sg_reservations` (`status`,`expires_at`);--> statement-breakpoint
CREATE INDEX `sg_reservations_item` ON `sg_reservations` (`item_id`);
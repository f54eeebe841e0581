CREATE TABLE `sg_adjustments` (
	`item_id` bigint unsigned NOT NULL,
	`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`delta` bigint NOT NULL,
	`reason` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`at` datetime(3) NOT NULL,
	CONSTRAINT `sg_adjustments_item_id_idempotency_key_pk` PRIMARY KEY(`item_id`,`idempotency_key`)
);
--> statement-breakpoint
CREATE TABLE `sg_refunds` (
	`reservation_id` binary(16) NOT NULL,
	`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`request` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`at` datetime(3) NOT NULL,
	CONSTRAINT `sg_refunds_reservation_id_idempotency_key_pk` PRIMARY KEY(`reservation_id`,`idempotency_key`)
);
--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `key_checksum` int unsigned GENERATED ALWAYS AS (crc32(idempotency_key)) VIRTUAL;--> statement-breakpoint
CREATE INDEX `sg_reservations_key` ON `sg_reservations` (`key_checksum`);
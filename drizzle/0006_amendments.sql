CREATE TABLE `sg_amendments` (
	`reservation_id` binary(16) NOT NULL,
	`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`request` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`at` datetime(3) NOT NULL,
	CONSTRAINT `sg_amendments_reservation_id_idempotency_key_pk` PRIMARY KEY(`reservation_id`,`idempotency_key`)
);
--> statement-breakpoint
ALTER TABLE `sg_items` ADD `max_hold_ms` bigint unsigned;--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `first_lines` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;
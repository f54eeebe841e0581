CREATE TABLE `sg_entries` (
	`queue` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`state` enum('waiting','granted','done','lapsed','left','absent') NOT NULL,
	`place` bigint unsigned NOT NULL,
	`bucket` int unsigned NOT NULL,
	`cart` smallint unsigned NOT NULL,
	`token` varchar(24) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`joined_at` datetime(3) NOT NULL,
	`due_at` datetime(3),
	`granted_until` datetime(3),
	`reservation_id` binary(16),
	CONSTRAINT `sg_entries_queue_user_id_pk` PRIMARY KEY(`queue`,`user_id`),
	CONSTRAINT `sg_entries_token_unique` UNIQUE(`token`)
);
--> statement-breakpoint
CREATE TABLE `sg_queues` (
	`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`grants` enum('turn','hold') NOT NULL,
	`skus` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`items` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`draw_at` datetime(3),
	`ends_at` datetime(3),
	`grant_ms` bigint unsigned NOT NULL,
	`max_active` int unsigned NOT NULL,
	`strict` boolean NOT NULL,
	`absent_after_ms` int unsigned NOT NULL,
	`return_url` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`created_at` datetime(3) NOT NULL,
	`seed` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`is_drawn` boolean NOT NULL,
	`is_finished` boolean NOT NULL,
	`rehearsal` boolean NOT NULL,
	`tally` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_queues_name` PRIMARY KEY(`name`)
);
--> statement-breakpoint
CREATE TABLE `sg_unit_owners` (
	`item_id` bigint unsigned NOT NULL,
	`ordinal` int unsigned NOT NULL,
	`reservation_id` binary(16) NOT NULL,
	CONSTRAINT `sg_unit_owners_item_id_ordinal_pk` PRIMARY KEY(`item_id`,`ordinal`)
);
--> statement-breakpoint
CREATE TABLE `sg_unit_states` (
	`item_id` bigint unsigned NOT NULL,
	`free` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`removed` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_unit_states_item_id` PRIMARY KEY(`item_id`)
);
--> statement-breakpoint
CREATE TABLE `sg_units` (
	`item_id` bigint unsigned NOT NULL,
	`ordinal` int unsigned NOT NULL,
	`id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`section` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`row` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`place` int unsigned,
	`rank` int unsigned NOT NULL,
	`x` double,
	`y` double,
	`accessible` boolean NOT NULL,
	CONSTRAINT `sg_units_item_id_ordinal_pk` PRIMARY KEY(`item_id`,`ordinal`)
);
--> statement-breakpoint
ALTER TABLE `sg_adjustments` ADD `units_digest` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `queues` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `unit_count` int unsigned;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `plan_token` bigint unsigned;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `secret` boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX `sg_entries_line` ON `sg_entries` (`queue`,`state`,`bucket`,`place`,`cart`);--> statement-breakpoint
CREATE INDEX `sg_queues_open` ON `sg_queues` (`is_finished`);
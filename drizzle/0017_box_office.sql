CREATE TABLE `sg_recent_takes` (
	`item_id` bigint unsigned NOT NULL,
	`holder` varchar(160) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`takes` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_recent_takes_item_id_holder_pk` PRIMARY KEY(`item_id`,`holder`)
);
--> statement-breakpoint
ALTER TABLE `sg_items` ADD `unlimited` boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `pool_only` boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `limits` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `source_id` bigint unsigned;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `source_sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `allocations` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `identities` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `transfer` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `passes_limits` boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX `sg_items_source` ON `sg_items` (`source_id`);
ALTER TABLE `sg_codes` ADD `removed` boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `short_since` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_items` ADD `counted_at` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_items` ADD `cancelled_under` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;
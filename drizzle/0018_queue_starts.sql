CREATE TABLE `sg_entry_identities` (
	`queue` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`identity` varchar(160) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`user_ids` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_entry_identities_queue_identity_pk` PRIMARY KEY(`queue`,`identity`)
);
--> statement-breakpoint
ALTER TABLE `sg_entries` ADD `identities` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_queues` ADD `starts_at` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_queues` ADD `locale` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_queues` ADD `title` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;
CREATE TABLE `sg_consumers` (
	`kind` enum('consumer','webhook') NOT NULL,
	`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`position` bigint unsigned NOT NULL,
	`moved_at` datetime(3) NOT NULL,
	`failures` int unsigned NOT NULL,
	`failure` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`failed_at` datetime(3),
	`retry_at` datetime(3),
	`holder` bigint unsigned,
	`held_until` datetime(3),
	CONSTRAINT `sg_consumers_kind_name_pk` PRIMARY KEY(`kind`,`name`)
);
--> statement-breakpoint
CREATE TABLE `sg_set_aside_events` (
	`webhook` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`position` bigint unsigned NOT NULL,
	`event` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`at` datetime(3) NOT NULL,
	`reason` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`resending` boolean NOT NULL,
	CONSTRAINT `sg_set_aside_events_webhook_position_pk` PRIMARY KEY(`webhook`,`position`)
);
--> statement-breakpoint
CREATE INDEX `sg_set_aside_events_resending` ON `sg_set_aside_events` (`webhook`,`resending`);
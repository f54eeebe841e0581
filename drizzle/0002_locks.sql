CREATE TABLE `sg_locks` (
	`digest` binary(32) NOT NULL,
	`lock_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`result` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`kept_until` datetime(3) NOT NULL,
	CONSTRAINT `sg_locks_digest` PRIMARY KEY(`digest`)
);
--> statement-breakpoint
CREATE INDEX `sg_locks_kept_until` ON `sg_locks` (`kept_until`);
CREATE TABLE `sg_secrets` (
	`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`secret` binary(32) NOT NULL,
	CONSTRAINT `sg_secrets_name` PRIMARY KEY(`name`)
);
--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `changed_by` bigint unsigned;
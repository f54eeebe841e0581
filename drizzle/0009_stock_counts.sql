ALTER TABLE `sg_adjustments` ADD `target` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_adjustments` ADD `short` bigint unsigned;
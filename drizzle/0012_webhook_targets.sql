-- Every release before this one reads this column with its locks, so from here on none of them can move stock.
ALTER TABLE `sg_shards` DROP COLUMN `version`;--> statement-breakpoint
ALTER TABLE `sg_consumers` ADD `target` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_consumers` ADD `fork_of` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_consumers` ADD `running_until` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_consumers` ADD `is_gone` boolean DEFAULT false NOT NULL;--> statement-breakpoint
UPDATE `sg_entries` SET `place` = 0, `bucket` = 0 WHERE `state` IN ('done', 'lapsed', 'left') AND `user_id` LIKE 'erased-%' AND `token` = RIGHT(`user_id`, 24);

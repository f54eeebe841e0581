ALTER TABLE `sg_items` ADD `rehearsal_until` datetime(3);--> statement-breakpoint
CREATE INDEX `sg_items_rehearsal` ON `sg_items` (`rehearsal_until`);
CREATE TABLE `sg_unit_blocks` (
	`item_id` bigint unsigned NOT NULL,
	`block` int unsigned NOT NULL,
	`owned` bigint NOT NULL,
	`owners` int NOT NULL,
	CONSTRAINT `sg_unit_blocks_item_id_block_pk` PRIMARY KEY(`item_id`,`block`),
	CONSTRAINT `sg_unit_blocks_one_owner_each` CHECK(bit_count(owned) = owners)
);
--> statement-breakpoint
ALTER TABLE `sg_unit_owners` RENAME COLUMN `ordinal` TO `unit`;--> statement-breakpoint
REPLACE INTO `sg_unit_blocks` (item_id, block, owned, owners)
SELECT item_id, unit DIV 32 AS block, bit_or(1 << (unit MOD 32)), count(*) FROM `sg_unit_owners` GROUP BY item_id, block;--> statement-breakpoint
DELETE FROM `sg_unit_owners`;
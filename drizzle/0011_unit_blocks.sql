ALTER TABLE `sg_unit_owners` RENAME COLUMN `ordinal` TO `first_ordinal`, DROP COLUMN `reservation_id`, ADD `owned` bigint NOT NULL, ADD `owners` int NOT NULL;--> statement-breakpoint
UPDATE `sg_unit_owners` AS kept JOIN (
	SELECT item_id, min(first_ordinal) AS first_ordinal, bit_or(1 << (first_ordinal MOD 32)) AS owned, count(*) AS owners
	FROM `sg_unit_owners` GROUP BY item_id, first_ordinal DIV 32
) AS blocks USING (item_id, first_ordinal) SET kept.owned = blocks.owned, kept.owners = blocks.owners;--> statement-breakpoint
DELETE FROM `sg_unit_owners` WHERE owners = 0;--> statement-breakpoint
UPDATE `sg_unit_owners` SET first_ordinal = first_ordinal - first_ordinal MOD 32;--> statement-breakpoint
ALTER TABLE `sg_unit_owners` ADD `one_owner_each` boolean GENERATED ALWAYS AS (~0 + (bit_count(owned) <> owners) > 0) VIRTUAL NOT NULL;
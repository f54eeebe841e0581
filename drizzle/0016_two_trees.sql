INSERT IGNORE INTO `sg_secrets` (name, secret) VALUES ('keys', random_bytes(32));--> statement-breakpoint
CREATE TABLE `sg_keys` (
	`digest` binary(12) NOT NULL,
	`item_id` int unsigned NOT NULL,
	`reservation_id` binary(16),
	`units` bigint,
	CONSTRAINT `sg_keys_digest_item_id_pk` PRIMARY KEY(`digest`,`item_id`)
);
--> statement-breakpoint
CREATE TABLE `sg_notes` (
	`kind` tinyint NOT NULL,
	`value` bigint NOT NULL,
	`ids` varbinary(16) NOT NULL,
	CONSTRAINT `sg_notes_kind_value_ids_pk` PRIMARY KEY(`kind`,`value`,`ids`)
);
--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `replaced_payments` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
-- An archived item was named by CHAR(31) and its id.
UPDATE `sg_items` AS item JOIN (
	SELECT tier.id, json_arrayagg(json_object('itemId', pool.id, 'sku', coalesce(pool.former_sku, pool.sku), 'each', 1)) AS pools
	FROM `sg_items` AS tier
	STRAIGHT_JOIN json_table(tier.pools, '$[*]' COLUMNS (sku varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS named
	STRAIGHT_JOIN `sg_items` AS pool ON pool.id = if(ascii(named.sku) = 31, cast(substring(named.sku, 2) AS unsigned), (SELECT id FROM `sg_items` WHERE sku = named.sku))
	WHERE json_type(json_extract(tier.pools, '$[0]')) = 'STRING' GROUP BY tier.id
) AS resolved ON resolved.id = item.id SET item.pools = resolved.pools;--> statement-breakpoint
INSERT IGNORE INTO `sg_keys` (digest, item_id, reservation_id)
SELECT unhex(concat(left(sha2(concat((SELECT hex(left(secret, 12)) FROM `sg_secrets` WHERE name = 'keys'), user_id), 256), 8), left(sha2(concat((SELECT hex(left(secret, 12)) FROM `sg_secrets` WHERE name = 'keys'), user_id, '\n', idempotency_key), 256), 16))) AS digest, 0, id
FROM `sg_reservations` ORDER BY digest;--> statement-breakpoint
INSERT IGNORE INTO `sg_keys` (digest, item_id, units)
SELECT unhex(left(sha2(concat((SELECT hex(left(secret, 12)) FROM `sg_secrets` WHERE name = 'keys'), user_id), 256), 24)) AS digest, item_id, units FROM `sg_user_totals` ORDER BY digest;--> statement-breakpoint
-- 10000 rows of `sg_reservations` at a time.
INSERT IGNORE INTO `sg_notes` SELECT DISTINCT 1, item_id, left(id, 10) FROM `sg_reservations` FORCE INDEX (PRIMARY) WHERE id > @after AND id <= @last;--> statement-breakpoint
INSERT IGNORE INTO `sg_notes` SELECT DISTINCT 1, item_id, left(reservation_id, 10) FROM `sg_other_draws`;--> statement-breakpoint
-- 10000 rows of `sg_reservations` at a time.
INSERT IGNORE INTO `sg_notes`
SELECT DISTINCT field(status, 'held', 'expired', 'confirmed', 'released', 'refund_due', 'refunded') + 1,
	coalesce(timestampdiff(microsecond, '1970-01-01', expires_at) DIV 1000, 0), left(id, 10) FROM `sg_reservations` FORCE INDEX (PRIMARY) WHERE id > @after AND id <= @last;--> statement-breakpoint
INSERT IGNORE INTO `sg_notes` SELECT 8, key_checksum, id FROM `sg_reservations` FORCE INDEX (sg_reservations_key) ORDER BY key_checksum;--> statement-breakpoint
INSERT IGNORE INTO `sg_notes` SELECT 9, crc32(payment_id) AS checksum, reservation_id FROM `sg_payments` ORDER BY checksum;--> statement-breakpoint
UPDATE (
	SELECT reservation_id, json_arrayagg(payment_id) AS ids FROM `sg_payments` WHERE superseded GROUP BY reservation_id
) AS replaced STRAIGHT_JOIN `sg_reservations` AS sale ON sale.id = replaced.reservation_id SET sale.replaced_payments = replaced.ids;--> statement-breakpoint
-- 10000 rows of `sg_reservations` at a time.
UPDATE `sg_reservations` AS sale SET `lines` = (
	SELECT json_arrayagg(json_merge_patch(line.whole, json_object(
		'sku', coalesce(item.former_sku, item.sku), 'itemId', item.id, 'formerSku', NULL, 'pools', if(json_length(item.pools) > 0, item.pools, NULL))))
	FROM json_table(sale.lines, '$[*]' COLUMNS (whole json PATH '$', sku varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$.sku')) AS line
	STRAIGHT_JOIN `sg_items` AS item ON item.id = if(ascii(line.sku) = 31, cast(substring(line.sku, 2) AS unsigned), (SELECT id FROM `sg_items` WHERE sku = line.sku))
) WHERE sale.id > @after AND sale.id <= @last AND json_extract(sale.lines, '$[0].itemId') IS NULL;--> statement-breakpoint
ALTER TABLE `sg_reservations` DROP INDEX `sg_reservations_user_key`, DROP INDEX `sg_reservations_deadline`, DROP INDEX `sg_reservations_item`, DROP INDEX `sg_reservations_key`;--> statement-breakpoint
ALTER TABLE `sg_reservations` DROP COLUMN `key_checksum`;--> statement-breakpoint
ALTER TABLE `sg_reservations` DROP COLUMN `item_id`;--> statement-breakpoint
DROP TABLE `sg_other_draws`;--> statement-breakpoint
DROP TABLE `sg_user_totals`;--> statement-breakpoint
DROP TABLE `sg_payments`;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `live_sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin GENERATED ALWAYS AS (if(ended <=> 'archived', null, sku)) VIRTUAL;--> statement-breakpoint
ALTER TABLE `sg_items` ADD CONSTRAINT `sg_items_live_sku_unique` UNIQUE(`live_sku`);--> statement-breakpoint
ALTER TABLE `sg_items` DROP INDEX `sg_items_sku_unique`;--> statement-breakpoint
UPDATE `sg_items` SET sku = former_sku WHERE former_sku IS NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_items` DROP COLUMN `former_sku`;--> statement-breakpoint
-- Older events do not say which pools a sale drew on, so an older count of a pool cannot be brought up to date.
UPDATE `sg_items` AS pool JOIN (
	SELECT DISTINCT named.id FROM `sg_items` AS tier JOIN json_table(tier.pools, '$[*]' COLUMNS (id bigint PATH '$.itemId')) AS named
) AS drawn_on ON drawn_on.id = pool.id SET pool.counted_at = utc_timestamp(3);

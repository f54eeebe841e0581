CREATE TABLE `sg_codes` (
	`digest` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`item_id` bigint unsigned NOT NULL,
	CONSTRAINT `sg_codes_digest` PRIMARY KEY(`digest`)
);
--> statement-breakpoint
ALTER TABLE `sg_entries` ADD `wanted` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `ended_at` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_items` ADD `short` bigint unsigned DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_items` ADD `short_of` enum('stock','unsold');--> statement-breakpoint
ALTER TABLE `sg_items` ADD `written_off` bigint unsigned DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `sg_pay_backs` ADD `lines` json;--> statement-breakpoint
UPDATE `sg_items` SET ended_at = coalesce(closes_at, utc_timestamp(3)) WHERE ended IS NOT NULL AND ended_at IS NULL;--> statement-breakpoint
UPDATE `sg_queues` AS queue STRAIGHT_JOIN `sg_entries` AS entry ON entry.queue = queue.name AND entry.state = 'waiting'
SET entry.wanted = json_extract(queue.tally, concat('$.carts."', entry.cart, '".lines')) WHERE queue.grants = 'hold';--> statement-breakpoint
UPDATE (
	SELECT due.reservation_id, json_arrayagg(json_object('sku', line.sku, 'quantity', line.quantity, 'cancelled', coalesce(item.former_sku, item.sku))) AS owed
	FROM `sg_pay_backs` AS due
	STRAIGHT_JOIN `sg_refunds` AS refund ON refund.reservation_id = due.reservation_id AND refund.idempotency_key LIKE 'stockgate:cancel:%' AND refund.at >= due.since
	STRAIGHT_JOIN `sg_items` AS item ON concat('stockgate:cancel:', item.id) COLLATE utf8mb4_0900_bin = refund.idempotency_key
	JOIN json_table(refund.request, '$.lines[*]' columns (sku varchar(128) CHARACTER SET utf8mb4 path '$[0]', quantity bigint path '$[1]')) AS line
	WHERE due.cause = 'cancelled' GROUP BY due.reservation_id
) AS cancelled STRAIGHT_JOIN `sg_pay_backs` AS pay_back ON pay_back.reservation_id = cancelled.reservation_id AND pay_back.second_payment_id = ''
SET pay_back.`lines` = cancelled.owed;--> statement-breakpoint
-- Every code but those that were removed, or left unsold in an archived item. Where two items have one, a sold copy counts.
INSERT IGNORE INTO `sg_codes` (digest, item_id)
SELECT /*+ NO_MERGE(states) */ LEFT(SHA2(unit.id, 256), 32) AS digest, unit.item_id
FROM (
  SELECT item_id, former_sku, FROM_BASE64(free) AS free, FROM_BASE64(removed) AS removed
  FROM `sg_unit_states` JOIN `sg_items` ON id = item_id WHERE secret
) AS states STRAIGHT_JOIN `sg_units` AS unit ON unit.item_id = states.item_id
WHERE NOT (ASCII(SUBSTRING(removed, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1)
  AND NOT (former_sku IS NOT NULL AND ASCII(SUBSTRING(free, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1)
ORDER BY digest, ASCII(SUBSTRING(free, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1;

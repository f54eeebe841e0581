ALTER TABLE `sg_shards` ADD `item_version` int unsigned NOT NULL;--> statement-breakpoint
UPDATE `sg_shards` AS shard JOIN `sg_items` AS item ON item.id = shard.item_id SET shard.item_version = item.version;--> statement-breakpoint
CREATE TABLE `sg_requests` (
	`subject` varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`key_digest` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`request_digest` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`result` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,
	`at` datetime(3) NOT NULL,
	CONSTRAINT `sg_requests_subject_key_digest_pk` PRIMARY KEY(`subject`,`key_digest`)
);
--> statement-breakpoint
-- An erased user's keys are stored as digests already.
INSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, at)
SELECT bin_to_uuid(refund.reservation_id),
	sha2(concat('refund ', if(sale.user_id REGEXP '^erased-[0-9a-f]{32}$', refund.idempotency_key, sha2(refund.idempotency_key, 256) COLLATE utf8mb4_0900_bin)), 256),
	sha2(refund.request, 256), refund.at
FROM `sg_refunds` AS refund STRAIGHT_JOIN `sg_reservations` AS sale ON sale.id = refund.reservation_id;--> statement-breakpoint
INSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, at)
SELECT bin_to_uuid(reservation_id), sha2(concat('amend ', sha2(idempotency_key, 256)), 256), sha2(request, 256), at FROM `sg_amendments`;--> statement-breakpoint
INSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, result, at)
SELECT item_id, sha2(concat('adjust ', sha2(idempotency_key, 256)), 256), sha2(coalesce(units_digest, target, concat('delta=', delta)), 256),
	json_object('short', coalesce(short, 0), 'delta', delta, 'reason', reason), at FROM `sg_adjustments`;--> statement-breakpoint
DROP TABLE `sg_refunds`;--> statement-breakpoint
DROP TABLE `sg_amendments`;--> statement-breakpoint
DROP TABLE `sg_adjustments`;--> statement-breakpoint
UPDATE `sg_locks` SET stored_at = least(kept_until, utc_timestamp(3)) WHERE result IS NOT NULL AND stored_at IS NULL;--> statement-breakpoint
-- The first release recorded a second payment only in its own table.
UPDATE (
	SELECT payment.reservation_id, json_arrayagg(payment.payment_id) AS ids
	FROM `sg_payments` AS payment JOIN `sg_reservations` AS paid ON paid.id = payment.reservation_id
	WHERE payment.payment_id <> paid.payment_id AND NOT payment.superseded
	GROUP BY payment.reservation_id
) AS seconds STRAIGHT_JOIN `sg_reservations` AS reservation ON reservation.id = seconds.reservation_id
SET reservation.second_payments = seconds.ids WHERE coalesce(json_length(reservation.second_payments), 0) < json_length(seconds.ids);

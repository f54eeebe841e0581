CREATE TABLE `sg_erasures` (
	`user_digest` binary(16) NOT NULL,
	`alias` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	CONSTRAINT `sg_erasures_user_digest` PRIMARY KEY(`user_digest`)
);
--> statement-breakpoint
CREATE TABLE `sg_event_subjects` (
	`subject` binary(16) NOT NULL,
	`position` bigint unsigned NOT NULL,
	CONSTRAINT `sg_event_subjects_subject_position_pk` PRIMARY KEY(`subject`,`position`)
);
--> statement-breakpoint
CREATE TABLE `sg_event_times` (
	`at_ms` bigint NOT NULL,
	`first_position` bigint unsigned NOT NULL,
	`last_position` bigint unsigned NOT NULL,
	CONSTRAINT `sg_event_times_at_ms` PRIMARY KEY(`at_ms`)
);
--> statement-breakpoint
CREATE TABLE `sg_feed_marks` (
	`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`value` bigint NOT NULL,
	CONSTRAINT `sg_feed_marks_name` PRIMARY KEY(`name`)
);
--> statement-breakpoint
CREATE TABLE `sg_pay_backs` (
	`reservation_id` binary(16) NOT NULL,
	`second_payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,
	`cause` enum('late','second_payment','cancelled') NOT NULL,
	`since` datetime(3) NOT NULL,
	CONSTRAINT `sg_pay_backs_reservation_id_second_payment_id_pk` PRIMARY KEY(`reservation_id`,`second_payment_id`)
);
--> statement-breakpoint
ALTER TABLE `sg_items` ADD `ended` enum('cancelled','archived');--> statement-breakpoint
ALTER TABLE `sg_items` ADD `former_sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
ALTER TABLE `sg_locks` ADD `stored_at` datetime(3);--> statement-breakpoint
ALTER TABLE `sg_reservations` ADD `second_payments` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;--> statement-breakpoint
UPDATE (
	SELECT payment.reservation_id, json_arrayagg(payment.payment_id) AS ids
	FROM `sg_payments` AS payment JOIN `sg_reservations` AS paid ON paid.id = payment.reservation_id
	WHERE payment.payment_id <> paid.payment_id AND NOT payment.superseded
	GROUP BY payment.reservation_id
) AS seconds STRAIGHT_JOIN `sg_reservations` AS reservation ON reservation.id = seconds.reservation_id
SET reservation.second_payments = seconds.ids WHERE reservation.second_payments IS NULL;

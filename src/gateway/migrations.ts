// Written from drizzle/ by `npm run migrations:generate`. Do not edit it.

import type { Migration } from "../platform/mysql/migrator.js";

export const MIGRATIONS: readonly Migration[] = [
  {
    id: 1798225349437,
    hash: "f1eb975ced94d1a49da43bc4c2da1732413219fa57786b27c2e9d1eac1eb1f8d",
    statements: [
      "CREATE TABLE `sg_event_batches` (\n\t`id` bigint unsigned AUTO_INCREMENT NOT NULL,\n\t`token` bigint unsigned NOT NULL,\n\t`position` bigint unsigned,\n\t`at` datetime(3) NOT NULL,\n\t`count` int unsigned NOT NULL,\n\t`events` longblob NOT NULL,\n\tCONSTRAINT `sg_event_batches_id` PRIMARY KEY(`id`),\n\tCONSTRAINT `sg_event_batches_position_unique` UNIQUE(`position`)\n);\n",
      "\nCREATE TABLE `sg_installation` (\n\t`singleton` tinyint NOT NULL,\n\t`id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\tCONSTRAINT `sg_installation_singleton` PRIMARY KEY(`singleton`)\n);\n",
      "\nCREATE TABLE `sg_items` (\n\t`id` bigint unsigned AUTO_INCREMENT NOT NULL,\n\t`sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`version` int unsigned NOT NULL,\n\t`stock` bigint unsigned NOT NULL,\n\t`shards` smallint unsigned NOT NULL,\n\t`per_user_limit` bigint unsigned,\n\t`opens_at` datetime(3),\n\t`closes_at` datetime(3),\n\t`paused` boolean NOT NULL,\n\t`pools` json NOT NULL,\n\t`category` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\tCONSTRAINT `sg_items_id` PRIMARY KEY(`id`),\n\tCONSTRAINT `sg_items_sku_unique` UNIQUE(`sku`)\n);\n",
      "\nCREATE TABLE `sg_other_draws` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`reservation_id` binary(16) NOT NULL,\n\tCONSTRAINT `sg_other_draws_item_id_reservation_id_pk` PRIMARY KEY(`item_id`,`reservation_id`)\n);\n",
      "\nCREATE TABLE `sg_payments` (\n\t`payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`reservation_id` binary(16) NOT NULL,\n\tCONSTRAINT `sg_payments_payment_id_reservation_id_pk` PRIMARY KEY(`payment_id`,`reservation_id`)\n);\n",
      "\nCREATE TABLE `sg_reservations` (\n\t`id` binary(16) NOT NULL,\n\t`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`confirmed_at_once` boolean NOT NULL,\n\t`item_id` bigint unsigned NOT NULL,\n\t`status` enum('held','confirmed','released','expired','refund_due','refunded') NOT NULL,\n\t`lines` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`created_at` datetime(3) NOT NULL,\n\t`updated_at` datetime(3) NOT NULL,\n\t`confirmed_at` datetime(3),\n\t`expires_at` datetime(3),\n\t`payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`metadata` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\tCONSTRAINT `sg_reservations_id` PRIMARY KEY(`id`),\n\tCONSTRAINT `sg_reservations_user_key` UNIQUE(`user_id`,`idempotency_key`)\n);\n",
      "\nCREATE TABLE `sg_shards` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`shard` smallint unsigned NOT NULL,\n\t`version` int unsigned NOT NULL,\n\t`available` bigint unsigned NOT NULL,\n\t`held` bigint NOT NULL,\n\t`sold` bigint NOT NULL,\n\t`demand` bigint unsigned NOT NULL,\n\tCONSTRAINT `sg_shards_item_id_shard_pk` PRIMARY KEY(`item_id`,`shard`)\n);\n",
      "\nCREATE TABLE `sg_user_totals` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`units` bigint NOT NULL,\n\tCONSTRAINT `sg_user_totals_item_id_user_id_pk` PRIMARY KEY(`item_id`,`user_id`)\n);\n",
      "\nCREATE INDEX `sg_reservations_deadline` ON `sg_reservations` (`status`,`expires_at`);",
      "\nCREATE INDEX `sg_reservations_item` ON `sg_reservations` (`item_id`);",
    ],
  },
  {
    id: 1798234169609,
    hash: "0fe7750625de4b6fbc7588066da309d29d4e73363b3c5fcedb144ef0d5d500d1",
    statements: [
      "CREATE TABLE `sg_adjustments` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`delta` bigint NOT NULL,\n\t`reason` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`at` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_adjustments_item_id_idempotency_key_pk` PRIMARY KEY(`item_id`,`idempotency_key`)\n);\n",
      "\nCREATE TABLE `sg_refunds` (\n\t`reservation_id` binary(16) NOT NULL,\n\t`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`request` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`at` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_refunds_reservation_id_idempotency_key_pk` PRIMARY KEY(`reservation_id`,`idempotency_key`)\n);\n",
      "\nALTER TABLE `sg_reservations` ADD `key_checksum` int unsigned GENERATED ALWAYS AS (crc32(idempotency_key)) VIRTUAL;",
      "\nCREATE INDEX `sg_reservations_key` ON `sg_reservations` (`key_checksum`);",
    ],
  },
  {
    id: 1798235268597,
    hash: "eca80dd79b005829a0c31bfbcb51d5c15b10d3937a3dd33a4bbf42208467daaf",
    statements: [
      "CREATE TABLE `sg_locks` (\n\t`digest` binary(32) NOT NULL,\n\t`lock_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`result` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`kept_until` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_locks_digest` PRIMARY KEY(`digest`)\n);\n",
      "\nCREATE INDEX `sg_locks_kept_until` ON `sg_locks` (`kept_until`);",
    ],
  },
  {
    id: 1798237779700,
    hash: "0137d8101125d566a4c65ffc3dd819324df412b3bdf7cf110b795f09465b84e0",
    statements: [
      "ALTER TABLE `sg_items` ADD `rehearsal_until` datetime(3);",
      "\nCREATE INDEX `sg_items_rehearsal` ON `sg_items` (`rehearsal_until`);",
    ],
  },
  {
    id: 1798329948364,
    hash: "863370796bce69d91413cdf0529685525cfa8d9ac9c4877115ca58bc58accdbc",
    statements: ["ALTER TABLE `sg_payments` ADD `superseded` boolean DEFAULT false NOT NULL;"],
  },
  {
    id: 1798516404611,
    hash: "ef1e633a7e1f055f1f7e8bc72206d1d3650fed3236d2af07aad4ad3d0a041698",
    statements: [
      "CREATE TABLE `sg_secrets` (\n\t`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`secret` binary(32) NOT NULL,\n\tCONSTRAINT `sg_secrets_name` PRIMARY KEY(`name`)\n);\n",
      "\nALTER TABLE `sg_reservations` ADD `changed_by` bigint unsigned;",
    ],
  },
  {
    id: 1798522432553,
    hash: "174f58326306f4ae0826fbe13ea63eeb37bd6b534e33e6e25fff08238aedfbc9",
    statements: [
      "CREATE TABLE `sg_amendments` (\n\t`reservation_id` binary(16) NOT NULL,\n\t`idempotency_key` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`request` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`at` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_amendments_reservation_id_idempotency_key_pk` PRIMARY KEY(`reservation_id`,`idempotency_key`)\n);\n",
      "\nALTER TABLE `sg_items` ADD `max_hold_ms` bigint unsigned;",
      "\nALTER TABLE `sg_reservations` ADD `first_lines` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
    ],
  },
  {
    id: 1798523456844,
    hash: "7a5554ebbe0902be6d7b7952d499083a49c8876e96e99674e5cf619ed97ccd02",
    statements: [
      "CREATE TABLE `sg_entries` (\n\t`queue` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`user_id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`state` enum('waiting','granted','done','lapsed','left','absent') NOT NULL,\n\t`place` bigint unsigned NOT NULL,\n\t`bucket` int unsigned NOT NULL,\n\t`cart` smallint unsigned NOT NULL,\n\t`token` varchar(24) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`joined_at` datetime(3) NOT NULL,\n\t`due_at` datetime(3),\n\t`granted_until` datetime(3),\n\t`reservation_id` binary(16),\n\tCONSTRAINT `sg_entries_queue_user_id_pk` PRIMARY KEY(`queue`,`user_id`),\n\tCONSTRAINT `sg_entries_token_unique` UNIQUE(`token`)\n);\n",
      "\nCREATE TABLE `sg_queues` (\n\t`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`grants` enum('turn','hold') NOT NULL,\n\t`skus` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`items` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`draw_at` datetime(3),\n\t`ends_at` datetime(3),\n\t`grant_ms` bigint unsigned NOT NULL,\n\t`max_active` int unsigned NOT NULL,\n\t`strict` boolean NOT NULL,\n\t`absent_after_ms` int unsigned NOT NULL,\n\t`return_url` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`created_at` datetime(3) NOT NULL,\n\t`seed` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`is_drawn` boolean NOT NULL,\n\t`is_finished` boolean NOT NULL,\n\t`rehearsal` boolean NOT NULL,\n\t`tally` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\tCONSTRAINT `sg_queues_name` PRIMARY KEY(`name`)\n);\n",
      "\nCREATE TABLE `sg_unit_owners` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`ordinal` int unsigned NOT NULL,\n\t`reservation_id` binary(16) NOT NULL,\n\tCONSTRAINT `sg_unit_owners_item_id_ordinal_pk` PRIMARY KEY(`item_id`,`ordinal`)\n);\n",
      "\nCREATE TABLE `sg_unit_states` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`free` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`removed` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\tCONSTRAINT `sg_unit_states_item_id` PRIMARY KEY(`item_id`)\n);\n",
      "\nCREATE TABLE `sg_units` (\n\t`item_id` bigint unsigned NOT NULL,\n\t`ordinal` int unsigned NOT NULL,\n\t`id` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`section` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`row` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`place` int unsigned,\n\t`rank` int unsigned NOT NULL,\n\t`x` double,\n\t`y` double,\n\t`accessible` boolean NOT NULL,\n\tCONSTRAINT `sg_units_item_id_ordinal_pk` PRIMARY KEY(`item_id`,`ordinal`)\n);\n",
      "\nALTER TABLE `sg_adjustments` ADD `units_digest` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_items` ADD `queues` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_items` ADD `unit_count` int unsigned;",
      "\nALTER TABLE `sg_items` ADD `plan_token` bigint unsigned;",
      "\nALTER TABLE `sg_items` ADD `secret` boolean DEFAULT false NOT NULL;",
      "\nCREATE INDEX `sg_entries_line` ON `sg_entries` (`queue`,`state`,`bucket`,`place`,`cart`);",
      "\nCREATE INDEX `sg_queues_open` ON `sg_queues` (`is_finished`);",
    ],
  },
  {
    id: 1798523523081,
    hash: "51f5318d2c3da80317b194381a13a5a989443c58c91035425b5de112f4f784c4",
    statements: [
      "CREATE TABLE `sg_consumers` (\n\t`kind` enum('consumer','webhook') NOT NULL,\n\t`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`position` bigint unsigned NOT NULL,\n\t`moved_at` datetime(3) NOT NULL,\n\t`failures` int unsigned NOT NULL,\n\t`failure` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`failed_at` datetime(3),\n\t`retry_at` datetime(3),\n\t`holder` bigint unsigned,\n\t`held_until` datetime(3),\n\tCONSTRAINT `sg_consumers_kind_name_pk` PRIMARY KEY(`kind`,`name`)\n);\n",
      "\nCREATE TABLE `sg_set_aside_events` (\n\t`webhook` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`position` bigint unsigned NOT NULL,\n\t`event` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`at` datetime(3) NOT NULL,\n\t`reason` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`resending` boolean NOT NULL,\n\tCONSTRAINT `sg_set_aside_events_webhook_position_pk` PRIMARY KEY(`webhook`,`position`)\n);\n",
      "\nCREATE INDEX `sg_set_aside_events_resending` ON `sg_set_aside_events` (`webhook`,`resending`);",
    ],
  },
  {
    id: 1798524087379,
    hash: "96d9b34ae8468e4a9775609bbd3943ff7b1ff7f5d0d14fe3bb286e043f9b7927",
    statements: [
      "ALTER TABLE `sg_adjustments` ADD `target` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_adjustments` ADD `short` bigint unsigned;",
    ],
  },
  {
    id: 1798525648128,
    hash: "69014b82d8ac1b2ffc329bcf30ad51973dc85dd056b5db3bc32ed26247919292",
    statements: [
      "CREATE TABLE `sg_erasures` (\n\t`user_digest` binary(16) NOT NULL,\n\t`alias` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\tCONSTRAINT `sg_erasures_user_digest` PRIMARY KEY(`user_digest`)\n);\n",
      "\nCREATE TABLE `sg_event_subjects` (\n\t`subject` binary(16) NOT NULL,\n\t`position` bigint unsigned NOT NULL,\n\tCONSTRAINT `sg_event_subjects_subject_position_pk` PRIMARY KEY(`subject`,`position`)\n);\n",
      "\nCREATE TABLE `sg_event_times` (\n\t`at_ms` bigint NOT NULL,\n\t`first_position` bigint unsigned NOT NULL,\n\t`last_position` bigint unsigned NOT NULL,\n\tCONSTRAINT `sg_event_times_at_ms` PRIMARY KEY(`at_ms`)\n);\n",
      "\nCREATE TABLE `sg_feed_marks` (\n\t`name` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`value` bigint NOT NULL,\n\tCONSTRAINT `sg_feed_marks_name` PRIMARY KEY(`name`)\n);\n",
      "\nCREATE TABLE `sg_pay_backs` (\n\t`reservation_id` binary(16) NOT NULL,\n\t`second_payment_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`cause` enum('late','second_payment','cancelled') NOT NULL,\n\t`since` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_pay_backs_reservation_id_second_payment_id_pk` PRIMARY KEY(`reservation_id`,`second_payment_id`)\n);\n",
      "\nALTER TABLE `sg_items` ADD `ended` enum('cancelled','archived');",
      "\nALTER TABLE `sg_items` ADD `former_sku` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_locks` ADD `stored_at` datetime(3);",
      "\nALTER TABLE `sg_reservations` ADD `second_payments` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nUPDATE (\n\tSELECT payment.reservation_id, json_arrayagg(payment.payment_id) AS ids\n\tFROM `sg_payments` AS payment JOIN `sg_reservations` AS paid ON paid.id = payment.reservation_id\n\tWHERE payment.payment_id <> paid.payment_id AND NOT payment.superseded\n\tGROUP BY payment.reservation_id\n) AS seconds STRAIGHT_JOIN `sg_reservations` AS reservation ON reservation.id = seconds.reservation_id\nSET reservation.second_payments = seconds.ids WHERE reservation.second_payments IS NULL;\n",
    ],
  },
  {
    id: 1798719350131,
    hash: "72e6c8528609780ed9c9caf832ff891c57cc7b60d9fb868abc8f91f9bdfeab49",
    statements: [
      "ALTER TABLE `sg_unit_owners` RENAME COLUMN `ordinal` TO `first_ordinal`, DROP COLUMN `reservation_id`, ADD `owned` bigint NOT NULL, ADD `owners` int NOT NULL;",
      "\nUPDATE `sg_unit_owners` AS kept JOIN (\n\tSELECT item_id, min(first_ordinal) AS first_ordinal, bit_or(1 << (first_ordinal MOD 32)) AS owned, count(*) AS owners\n\tFROM `sg_unit_owners` GROUP BY item_id, first_ordinal DIV 32\n) AS blocks USING (item_id, first_ordinal) SET kept.owned = blocks.owned, kept.owners = blocks.owners;",
      "\nDELETE FROM `sg_unit_owners` WHERE owners = 0;",
      "\nUPDATE `sg_unit_owners` SET first_ordinal = first_ordinal - first_ordinal MOD 32;",
      "\nALTER TABLE `sg_unit_owners` ADD `one_owner_each` boolean GENERATED ALWAYS AS (~0 + (bit_count(owned) <> owners) > 0) VIRTUAL NOT NULL;",
    ],
  },
  {
    id: 1798783826823,
    hash: "56b59d401e069fadd49092f7b6edd2b5aee749775df192cf5eff1350c1ac7801",
    statements: [
      "ALTER TABLE `sg_consumers` ADD `target` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_consumers` ADD `fork_of` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_consumers` ADD `running_until` datetime(3);",
      "\nALTER TABLE `sg_consumers` ADD `is_gone` boolean DEFAULT false NOT NULL;",
      "\nUPDATE `sg_entries` SET `place` = 0, `bucket` = 0 WHERE `state` IN ('done', 'lapsed', 'left') AND `user_id` LIKE 'erased-%' AND `token` = RIGHT(`user_id`, 24);\n",
    ],
  },
  {
    id: 1798784268096,
    hash: "b2136d24438d059572119a835bd0963e62118e635b8e0840f586fa963e4b7d4f",
    statements: [
      "CREATE TABLE `sg_codes` (\n\t`digest` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`item_id` bigint unsigned NOT NULL,\n\tCONSTRAINT `sg_codes_digest` PRIMARY KEY(`digest`)\n);\n",
      "\nALTER TABLE `sg_entries` ADD `wanted` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
      "\nALTER TABLE `sg_items` ADD `ended_at` datetime(3);",
      "\nALTER TABLE `sg_items` ADD `short` bigint unsigned DEFAULT 0 NOT NULL;",
      "\nALTER TABLE `sg_items` ADD `short_of` enum('stock','unsold');",
      "\nALTER TABLE `sg_items` ADD `written_off` bigint unsigned DEFAULT 0 NOT NULL;",
      "\nALTER TABLE `sg_pay_backs` ADD `lines` json;",
      "\nUPDATE `sg_items` SET ended_at = coalesce(closes_at, utc_timestamp(3)) WHERE ended IS NOT NULL AND ended_at IS NULL;",
      "\nUPDATE `sg_queues` AS queue STRAIGHT_JOIN `sg_entries` AS entry ON entry.queue = queue.name AND entry.state = 'waiting'\nSET entry.wanted = json_extract(queue.tally, concat('$.carts.\"', entry.cart, '\".lines')) WHERE queue.grants = 'hold';",
      "\nUPDATE (\n\tSELECT due.reservation_id, json_arrayagg(json_object('sku', line.sku, 'quantity', line.quantity, 'cancelled', coalesce(item.former_sku, item.sku))) AS owed\n\tFROM `sg_pay_backs` AS due\n\tSTRAIGHT_JOIN `sg_refunds` AS refund ON refund.reservation_id = due.reservation_id AND refund.idempotency_key LIKE 'stockgate:cancel:%' AND refund.at >= due.since\n\tSTRAIGHT_JOIN `sg_items` AS item ON concat('stockgate:cancel:', item.id) COLLATE utf8mb4_0900_bin = refund.idempotency_key\n\tJOIN json_table(refund.request, '$.lines[*]' columns (sku varchar(128) CHARACTER SET utf8mb4 path '$[0]', quantity bigint path '$[1]')) AS line\n\tWHERE due.cause = 'cancelled' GROUP BY due.reservation_id\n) AS cancelled STRAIGHT_JOIN `sg_pay_backs` AS pay_back ON pay_back.reservation_id = cancelled.reservation_id AND pay_back.second_payment_id = ''\nSET pay_back.`lines` = cancelled.owed;",
      "\n-- Every code but those that were removed, or left unsold in an archived item. Where two items have one, a sold copy counts.\nINSERT IGNORE INTO `sg_codes` (digest, item_id)\nSELECT /*+ NO_MERGE(states) */ LEFT(SHA2(unit.id, 256), 32) AS digest, unit.item_id\nFROM (\n  SELECT item_id, former_sku, FROM_BASE64(free) AS free, FROM_BASE64(removed) AS removed\n  FROM `sg_unit_states` JOIN `sg_items` ON id = item_id WHERE secret\n) AS states STRAIGHT_JOIN `sg_units` AS unit ON unit.item_id = states.item_id\nWHERE NOT (ASCII(SUBSTRING(removed, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1)\n  AND NOT (former_sku IS NOT NULL AND ASCII(SUBSTRING(free, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1)\nORDER BY digest, ASCII(SUBSTRING(free, ordinal DIV 8 + 1, 1)) >> (ordinal MOD 8) & 1;\n",
    ],
  },
  {
    id: 1798785873589,
    hash: "c1e30c89fd0899f18c7ae30c962957a55b781f7ad0ac17d7578fa900454ed3ad",
    statements: [
      "-- Every release before this one reads this column with its locks, so from here on none of them can move stock.\nALTER TABLE `sg_shards` DROP COLUMN `version`;",
      "\nALTER TABLE `sg_shards` ADD `item_version` int unsigned NOT NULL;",
      "\nUPDATE `sg_shards` AS shard JOIN `sg_items` AS item ON item.id = shard.item_id SET shard.item_version = item.version;",
      "\nCREATE TABLE `sg_requests` (\n\t`subject` varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`key_digest` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`request_digest` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin NOT NULL,\n\t`result` text CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin,\n\t`at` datetime(3) NOT NULL,\n\tCONSTRAINT `sg_requests_subject_key_digest_pk` PRIMARY KEY(`subject`,`key_digest`)\n);\n",
      "\n-- An erased user's keys are stored as digests already.\nINSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, at)\nSELECT bin_to_uuid(refund.reservation_id),\n\tsha2(concat('refund ', if(sale.user_id REGEXP '^erased-[0-9a-f]{32}$', refund.idempotency_key, sha2(refund.idempotency_key, 256) COLLATE utf8mb4_0900_bin)), 256),\n\tsha2(refund.request, 256), refund.at\nFROM `sg_refunds` AS refund STRAIGHT_JOIN `sg_reservations` AS sale ON sale.id = refund.reservation_id;",
      "\nINSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, at)\nSELECT bin_to_uuid(reservation_id), sha2(concat('amend ', sha2(idempotency_key, 256)), 256), sha2(request, 256), at FROM `sg_amendments`;",
      "\nINSERT IGNORE INTO `sg_requests` (subject, key_digest, request_digest, result, at)\nSELECT item_id, sha2(concat('adjust ', sha2(idempotency_key, 256)), 256), sha2(coalesce(units_digest, target, concat('delta=', delta)), 256),\n\tjson_object('short', coalesce(short, 0), 'delta', delta, 'reason', reason), at FROM `sg_adjustments`;",
      "\nDROP TABLE `sg_refunds`;",
      "\nDROP TABLE `sg_amendments`;",
      "\nDROP TABLE `sg_adjustments`;",
      "\nUPDATE `sg_locks` SET stored_at = least(kept_until, utc_timestamp(3)) WHERE result IS NOT NULL AND stored_at IS NULL;",
      "\n-- The first release recorded a second payment only in its own table.\nUPDATE (\n\tSELECT payment.reservation_id, json_arrayagg(payment.payment_id) AS ids\n\tFROM `sg_payments` AS payment JOIN `sg_reservations` AS paid ON paid.id = payment.reservation_id\n\tWHERE payment.payment_id <> paid.payment_id AND NOT payment.superseded\n\tGROUP BY payment.reservation_id\n) AS seconds STRAIGHT_JOIN `sg_reservations` AS reservation ON reservation.id = seconds.reservation_id\nSET reservation.second_payments = seconds.ids WHERE coalesce(json_length(reservation.second_payments), 0) < json_length(seconds.ids);\n",
    ],
  },
  {
    id: 1798786380976,
    hash: "69fc0388921aa04010b912a5e16e4d5345b6bf7202a3712dfb0ae8b5a6dbe69c",
    statements: [
      "ALTER TABLE `sg_codes` ADD `removed` boolean DEFAULT false NOT NULL;",
      "\nALTER TABLE `sg_items` ADD `short_since` datetime(3);",
      "\nALTER TABLE `sg_items` ADD `counted_at` datetime(3);",
      "\nALTER TABLE `sg_items` ADD `cancelled_under` mediumtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin;",
    ],
  },
];

# Each alert has a series just past its line, which must fire, and others that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: StockgateLockTimeouts
    interval: 1m
    input_series:
      - { series: 'stockgate_lock_timeouts_total{name="over"}', values: 0+6x10 }
      - { series: 'stockgate_calls_total{name="over"}', values: 0+10000x10 }
      - { series: 'stockgate_lock_timeouts_total{name="under"}', values: 0+4x10 }
      - { series: 'stockgate_calls_total{name="under"}', values: 0+10000x10 }
      - { series: 'stockgate_lock_timeouts_total{name="quiet"}', values: 0+0.5x10 }
      - { series: 'stockgate_calls_total{name="quiet"}', values: 0+10x10 }
    alert_rule_test:
      - { alertname: StockgateLockTimeouts, eval_time: 2m, exp_alerts: [] }
      - alertname: StockgateLockTimeouts
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over: 0.06% of calls time out. Run `stockgate locks`." }

  - name: StockgateVersionConflicts
    interval: 1m
    input_series:
      - { series: 'stockgate_version_conflicts_total{name="over"}', values: 0+11x10 }
      - { series: 'stockgate_calls_total{name="over"}', values: 0+100000x10 }
      - { series: 'stockgate_version_conflicts_total{name="under"}', values: 0+9x10 }
      - { series: 'stockgate_calls_total{name="under"}', values: 0+100000x10 }
      - { series: 'stockgate_version_conflicts_total{name="quiet"}', values: 0+0.5x10 }
      - { series: 'stockgate_calls_total{name="quiet"}', values: 0+10x10 }
    alert_rule_test:
      - { alertname: StockgateVersionConflicts, eval_time: 2m, exp_alerts: [] }
      - alertname: StockgateVersionConflicts
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over: 0.011% of calls conflict. Some writer skips the lock." }

  - name: StockgateLongHolds
    interval: 1m
    input_series:
      - { series: 'stockgate_lock_hold_seconds_sum{name="over"}', values: 0+51x10 }
      - { series: 'stockgate_lock_hold_seconds_count{name="over"}', values: 0+1000x10 }
      - { series: 'stockgate_lock_hold_seconds_sum{name="under"}', values: 0+49x10 }
      - { series: 'stockgate_lock_hold_seconds_count{name="under"}', values: 0+1000x10 }
      - { series: 'stockgate_lock_hold_seconds_sum{name="quiet"}', values: 0+1x10 }
      - { series: 'stockgate_lock_hold_seconds_count{name="quiet"}', values: 0+0.5x10 }
    alert_rule_test:
      - { alertname: StockgateLongHolds, eval_time: 2m, exp_alerts: [] }
      - alertname: StockgateLongHolds
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over: the mean hold is 51ms. Look for slow work under the lock." }

  - name: StockgateSlowWaits
    interval: 1m
    input_series:
      - { series: 'stockgate_lock_wait_seconds_bucket{name="over", le="0.05"}', values: 0+9989x10 }
      - { series: 'stockgate_lock_wait_seconds_count{name="over"}', values: 0+10000x10 }
      - { series: 'stockgate_lock_wait_seconds_bucket{name="under", le="0.05"}', values: 0+9991x10 }
      - { series: 'stockgate_lock_wait_seconds_count{name="under"}', values: 0+10000x10 }
      - { series: 'stockgate_lock_wait_seconds_bucket{name="quiet", le="0.05"}', values: 0+9.5x10 }
      - { series: 'stockgate_lock_wait_seconds_count{name="quiet"}', values: 0+10x10 }
    alert_rule_test:
      - { alertname: StockgateSlowWaits, eval_time: 2m, exp_alerts: [] }
      - alertname: StockgateSlowWaits
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over: 0.11% of waits are over 50 ms. Run `stockgate locks`." }

  - name: StockgateDown
    interval: 1m
    input_series:
      - { series: 'up{instance="a", job="stockgate"}', values: 0x10 }
      - { series: 'up{instance="blip", job="stockgate"}', values: 1x9 0 }
      - { series: 'up{instance="c", job="other"}', values: 0x10 }
    alert_rule_test:
      - alertname: StockgateDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, job: stockgate, severity: critical }
            exp_annotations: { summary: "a does not answer." }

  - name: StockgateMysqlAway
    interval: 1m
    input_series:
      - { series: 'stockgate_mysql_up{instance="a"}', values: 0x10 }
      - { series: 'stockgate_mysql_up{instance="blip"}', values: 1x9 0 }
    alert_rule_test:
      - alertname: StockgateMysqlAway
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: "a cannot reach MySQL, and sells nothing. Run `stockgate doctor`." }

  - name: StockgateRedisAway
    interval: 1m
    input_series:
      - { series: 'stockgate_redis_breaker_open{instance="a"}', values: 1x10 }
      - { series: 'stockgate_redis_breaker_open{instance="blip"}', values: 0x9 1 }
    alert_rule_test:
      - alertname: StockgateRedisAway
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "a is selling without Redis. Run `stockgate doctor`." }

  - name: StockgateHoldsOverdue
    interval: 1m
    input_series:
      - { series: 'stockgate_oldest_overdue_hold_seconds{job="over"}', values: 3x10 }
      - { series: 'stockgate_oldest_overdue_hold_seconds{job="under"}', values: 2x10 }
    alert_rule_test:
      - alertname: StockgateHoldsOverdue
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: over, severity: critical }
            exp_annotations: { summary: "A hold is 3s overdue. Its rows are locked, or no process runs the jobs." }

  - name: StockgateQueueLong
    interval: 1m
    input_series:
      - { series: 'stockgate_queue_depth{instance="a", queue="purchases"}', values: 5001x10 }
      - { series: 'stockgate_queue_depth{instance="b", queue="purchases"}', values: 5000x10 }
    alert_rule_test:
      - alertname: StockgateQueueLong
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, queue: purchases, severity: warning }
            exp_annotations: { summary: "a has 5001 purchases waiting. Run `stockgate locks`." }

  - name: StockgateOrdersShed
    interval: 1m
    input_series:
      - { series: 'stockgate_orders_shed_total{instance="a"}', values: 0x9 1 }
      - { series: 'stockgate_orders_shed_total{instance="long_ago"}', values: 0 9x9 }
    alert_rule_test:
      - alertname: StockgateOrdersShed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "a is overloaded, and has refused orders unread." }

  - name: StockgateDeadlocks
    interval: 1m
    input_series:
      - { series: 'stockgate_deadlocks_total{name="over"}', values: 0+1.1x10 }
      - { series: 'stockgate_deadlocks_total{name="under"}', values: 0+0.9x10 }
    alert_rule_test:
      - alertname: StockgateDeadlocks
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over keeps deadlocking. `stockgate locks` explains the last one." }

  - name: StockgateGatesLost
    interval: 1m
    input_series:
      - { series: 'stockgate_gate_losses_total{name="over"}', values: 0+1.1x10 }
      - { series: 'stockgate_gate_losses_total{name="under"}', values: 0+0.9x10 }
    alert_rule_test:
      - alertname: StockgateGatesLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "over keeps losing its gate. A process stalls, or Redis drops keys." }

  - name: StockgateCallsFailed
    interval: 1m
    input_series:
      - { series: 'stockgate_calls_total{code="internal"}', values: _x9 1 }
      - { series: 'stockgate_calls_total{code="outcome_unknown"}', values: 1x10 }
      - { series: 'stockgate_calls_total{code="sold_out"}', values: 0+9x10 }
    alert_rule_test:
      - alertname: StockgateCallsFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { code: internal, severity: critical }
            exp_annotations:
              { summary: "Calls have ended in internal. Read the gateway's log, and run `stockgate audit`." }

  - name: StockgateCallsFailed
    interval: 1m
    input_series:
      - { series: 'stockgate_calls_total{code="internal"}', values: 1x9 2 }
      - { series: 'stockgate_calls_total{code="outcome_unknown"}', values: 1x10 }
      - { series: 'stockgate_calls_total{code="sold_out"}', values: 0+9x10 }
    alert_rule_test:
      - alertname: StockgateCallsFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { code: internal, severity: critical }
            exp_annotations:
              { summary: "Calls have ended in internal. Read the gateway's log, and run `stockgate audit`." }

  - name: Consumers
    interval: 1m
    input_series:
      - { series: 'stockgate_consumer_stalled_seconds{kind="consumer", name="over"}', values: 61x10 }
      - { series: 'stockgate_consumer_stalled_seconds{kind="consumer", name="under"}', values: 59x10 }
      - { series: 'stockgate_consumer_set_aside_events{name="over"}', values: 1x10 }
      - { series: 'stockgate_consumer_set_aside_events{name="under"}', values: 0x10 }
    alert_rule_test:
      - alertname: StockgateConsumerStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { kind: consumer, name: over, severity: warning }
            exp_annotations: { summary: "The consumer over has stalled. Run `stockgate doctor`." }
      - alertname: StockgateEventsSetAside
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: over, severity: warning }
            exp_annotations: { summary: "The webhook over has set events aside. Run `stockgate webhooks list`." }

  - name: Queues
    interval: 1m
    input_series:
      - { series: 'stockgate_oldest_overdue_grant_seconds{job="over", grants="turn"}', values: 6x10 }
      - { series: 'stockgate_oldest_overdue_grant_seconds{job="under", grants="turn"}', values: 4x10 }
    alert_rule_test:
      - alertname: StockgateGrantsOverdue
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: over, severity: critical }
            exp_annotations:
              { summary: "A draw or a turn is 6s overdue. Its rows are locked, or no process runs the jobs." }

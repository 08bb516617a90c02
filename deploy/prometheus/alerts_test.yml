# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a service is down only when none of its replicas answers
    interval: 1m
    input_series:
      - { series: 'up{job="glowplug", service="request"}', values: 1x20 }
      - { series: 'up{job="glowplug", service="bandit-worker", instance="a"}', values: 0x20 }
      - { series: 'up{job="glowplug", service="bandit-worker", instance="b"}', values: 1x20 }
      - { series: 'up{job="glowplug", service="model-refresh"}', values: 1x5 0x15 }
      - { series: 'up{job="glowplug", service="evaluator"}', values: 1x5 stale }
    alert_rule_test:
      - { alertname: GlowplugServiceDown, eval_time: 7m }
      - alertname: GlowplugServiceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: glowplug, service: model-refresh }
            exp_annotations: { summary: No replica of model-refresh answers. }
          - exp_labels: { severity: critical, job: glowplug, service: evaluator }
            exp_annotations: { summary: No replica of evaluator answers. }

  - name: lag adds up over partitions, and a short burst is let pass
    interval: 1m
    input_series:
      - { series: 'glowplug_consumer_lag_records{topic="events", partition="0"}', values: 30000x9 }
      - { series: 'glowplug_consumer_lag_records{topic="events", partition="1"}', values: 30000x9 }
      - { series: 'glowplug_consumer_lag_records{topic="outcomes"}', values: 0x3 900000x3 0 }
    alert_rule_test:
      - alertname: GlowplugLagging
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, topic: events }
            exp_annotations: { summary: The readers of events are behind. Add replicas. }

  - name: fallbacks matter as a share of all lists
    interval: 1m
    input_series:
      - { series: glowplug_recommendations_total, values: 0+1000x40 }
      - { series: glowplug_fallbacks_total, values: 0+10x19 200+100x20 }
    alert_rule_test:
      - { alertname: GlowplugFallingBack, eval_time: 19m }
      - alertname: GlowplugFallingBack
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Over 5% of lists are the popular fallback. The workers are missing the deadline.

  - name: one dead letter is reported, and then let go
    interval: 1m
    input_series:
      - { series: glowplug_dead_letters_total, values: 0x9 1x30 }
    alert_rule_test:
      - { alertname: GlowplugDeadLetters, eval_time: 9m }
      - alertname: GlowplugDeadLetters
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Records were refused. `glowplug dead-letters` says why. }
      - { alertname: GlowplugDeadLetters, eval_time: 30m }

  - name: a gap that was found before the first scrape is reported
    interval: 1m
    input_series:
      - { series: 'glowplug_expired_records_total{topic="events"}', values: 7x5 }
      - { series: 'glowplug_expired_records_total{topic="outcomes"}', values: 0x5 }
    alert_rule_test:
      - alertname: GlowplugRecordsExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, topic: events }
            exp_annotations:
              summary: Kafka's retention deleted records of events before they were read.

  - name: a model is stale only while feedback waits for it
    interval: 1m
    input_series:
      - { series: 'glowplug_untrained_since_timestamp_seconds{instance="standby"}', values: 0x200 }
      - series: 'glowplug_untrained_since_timestamp_seconds{instance="leader"}'
        values: 0x99 6000x100
    alert_rule_test:
      - { alertname: GlowplugModelStale, eval_time: 90m }
      - { alertname: GlowplugModelStale, eval_time: 150m }
      - alertname: GlowplugModelStale
        eval_time: 170m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Feedback has waited over an hour for a model. See model-refresh's log.

  - name: a model that fails to load once is let pass
    interval: 1m
    input_series:
      - { series: glowplug_model_load_failures_total, values: 0 1x19 1+12x20 }
    alert_rule_test:
      - { alertname: GlowplugModelNotLoading, eval_time: 12m }
      - alertname: GlowplugModelNotLoading
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The announced model will not load, so an older one is served.

  - name: quality falls only among enough live users
    interval: 1m
    input_series:
      - { series: 'glowplug_ndcg_users{source="live", turns="5", policy="fell"}', values: 500x240 }
      - series: 'glowplug_ndcg_summed{source="live", turns="5", policy="fell"}'
        values: 200x179 120x60
      - { series: 'glowplug_ndcg_users{source="live", turns="5", policy="dip"}', values: 500x240 }
      - series: 'glowplug_ndcg_summed{source="live", turns="5", policy="dip"}'
        values: 200x179 180x60
      - { series: 'glowplug_ndcg_users{source="live", turns="5", policy="few"}', values: 10x240 }
      - { series: 'glowplug_ndcg_summed{source="live", turns="5", policy="few"}', values: 4x179 1x60 }
      - { series: 'glowplug_ndcg_users{source="replay", turns="5", policy="dip"}', values: 500x240 }
      - series: 'glowplug_ndcg_summed{source="replay", turns="5", policy="dip"}'
        values: 200x179 0x60
    alert_rule_test:
      - { alertname: GlowplugQualityFalling, eval_time: 200m }
      - alertname: GlowplugQualityFalling
        eval_time: 220m
        exp_alerts:
          - exp_labels: { severity: warning, policy: fell }
            exp_annotations: { summary: New users' NDCG@5 under fell is a fifth below the past day's. }

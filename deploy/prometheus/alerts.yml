groups:
  - name: glowplug
    rules:
      # A container that has stopped leaves DNS, so its `up` is absent instead of 0.
      - alert: GlowplugServiceDown
        expr: |
          max by (job, service) (up{job="glowplug"}) == 0
          or absent(up{job="glowplug", service="request"})
          or absent(up{job="glowplug", service="bandit-worker"})
          or absent(up{job="glowplug", service="model-refresh"})
          or absent(up{job="glowplug", service="evaluator"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.service }} answers.

      - alert: GlowplugLagging
        expr: sum by (topic) (glowplug_consumer_lag_records) > 50000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The readers of {{ $labels.topic }} are behind. Add replicas.

      - alert: GlowplugFallingBack
        expr: |
          sum(rate(glowplug_fallbacks_total[5m])) / sum(rate(glowplug_recommendations_total[5m]))
          > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of lists are the popular fallback. The workers are missing the deadline.

      - alert: GlowplugDeadLetters
        expr: sum(increase(glowplug_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Records were refused. `glowplug dead-letters` says why.

      - alert: GlowplugRecordsExpired
        # A gap is found as a service starts, often before its first scrape, so there is no rise.
        expr: sum by (topic) (glowplug_expired_records_total) > 0
        labels: { severity: critical }
        annotations:
          summary: Kafka's retention deleted records of {{ $labels.topic }} before they were read.

      # By the age of the oldest feedback that no model has seen, so an idle system is never stale.
      - alert: GlowplugModelStale
        expr: time() - min(glowplug_untrained_since_timestamp_seconds > 0) > 3600
        labels: { severity: warning }
        annotations:
          summary: Feedback has waited over an hour for a model. See model-refresh's log.

      - alert: GlowplugModelNotLoading
        expr: sum(increase(glowplug_model_load_failures_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The announced model will not load, so an older one is served.

      - record: glowplug:usual_live_ndcg5
        expr: |
          sum by (policy) (
            sum_over_time(glowplug_ndcg_summed{source="live", turns="5"}[1d] offset 1h)
          ) / sum by (policy) (
            sum_over_time(glowplug_ndcg_users{source="live", turns="5"}[1d] offset 1h)
          )

      # The second half asks for enough users that a fall of a fifth is unlikely to be chance.
      - alert: GlowplugQualityFalling
        expr: |
          sum by (policy) (glowplug_ndcg_summed{source="live", turns="5"})
            / sum by (policy) (glowplug_ndcg_users{source="live", turns="5"})
            < 0.8 * glowplug:usual_live_ndcg5
          and
          sum by (policy) (glowplug_ndcg_users{source="live", turns="5"})
            * glowplug:usual_live_ndcg5 >= 50
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: New users' NDCG@5 under {{ $labels.policy }} is a fifth below the past day's.

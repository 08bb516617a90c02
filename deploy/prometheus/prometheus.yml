global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: glowplug
    # Compose's DNS answers with one address for each replica.
    dns_sd_configs:
      - { names: [request], port: 8000, type: A, refresh_interval: 10s }
      - { names: [bandit-worker], port: 8001, type: A, refresh_interval: 10s }
      - { names: [model-refresh], port: 8002, type: A, refresh_interval: 10s }
      - { names: [evaluator], port: 8003, type: A, refresh_interval: 10s }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }

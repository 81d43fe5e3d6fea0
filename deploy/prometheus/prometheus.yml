# The compose file's Prometheus.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: routebook
    static_configs:
      - targets: ["routebook:9887"]

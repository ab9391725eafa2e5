global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [records.yml, alerts.yml]

# The alerts and dashboards select by these job names.
scrape_configs:
  - job_name: barcast-gateway
    static_configs: [{ targets: ["gateway:8000"] }]
  - job_name: barcast-triton
    static_configs: [{ targets: ["triton:8002"] }]

# Change the target to the API's address. One target for each cluster: any ingress replica answers for all of it.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: retentive
    authorization:
      # Holds the value of RETENTIVE_METRICS_TOKEN.
      credentials_file: metrics_token
    static_configs:
      - targets: ["127.0.0.1:8420"]

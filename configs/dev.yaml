# One CPU machine: `serve run configs/dev.yaml`. `retentive up` runs this file too.
# Read "A cluster" in docs/operations.md first.
proxy_location: EveryNode
http_options:
  host: 127.0.0.1
  port: 8420

logging_config: &logging
  encoding: JSON
  enable_access_log: false

controller_options:
  runtime_env:
    env_vars: &serve_tuning
      RAY_SERVE_ENABLE_HA_PROXY: "1"
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
      # The line above would hold back a thousand log lines, or until one is an error.
      RAY_SERVE_REQUEST_PATH_LOG_BUFFER_SIZE: "1"
      # A call between replicas may carry a whole batch, or the vectors of a long text. Serve would stop at 4 MiB.
      RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "2147483647"
      # Serve would log and send back any X-Request-ID, however long.
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: serve_app.http.request_ids.screening
      RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S: "0"
      RAY_SERVE_HAPROXY_NBTHREAD: "1"
      # At its default of 0.1, the controller alone takes 4% of a core.
      RAY_SERVE_CONTROL_LOOP_INTERVAL_S: "0.25"
      # HAProxy would send every URL to syslog. And while it splices, it can miss a client's disconnect, which must
      # cancel a chat; Serve has no setting for that. The # cuts off the level that Serve appends.
      RAY_SERVE_HAPROXY_LOG_TARGET: "stderr local0 emerg\n    nosplice #"
      # When HAProxy loses a replica, it must answer 503 with Retry-After, where Serve has it say 500.
      RAY_SERVE_HAPROXY_HEALTH_CHECK_INTER: |-
        5s
            http-error status 502 content-type application/json string '{"detail":"The server is restarting; try again shortly."}' hdr Retry-After 1
            http-error status 503 content-type application/json string '{"detail":"The server is restarting; try again shortly."}' hdr Retry-After 1
            # Serve's fallback proxy says 500, with no request id, if the replica that it called dies.
            http-after-response set-header Retry-After 1 if { status 500 } !{ res.hdr(X-Request-ID) -m found }
            http-after-response set-status 503 if { status 500 502 } { res.hdr(Retry-After) -m found }
            default-server
      # A stream may outlast the 120 s for which HAProxy would keep it after a reload.
      RAY_SERVE_HAPROXY_HARD_STOP_AFTER_S: "900"
      # These metrics cost a parsed log line for each request.
      RAY_SERVE_HAPROXY_METRICS_ENABLED: "0"
      # Small products: more BLAS threads would only spin.
      OPENBLAS_NUM_THREADS: "1"
      TOKENIZERS_PARALLELISM: "false"
      HF_HUB_DISABLE_TELEMETRY: "1"

applications:
  - name: retentive
    route_prefix: /
    import_path: deployments.app:build
    args:
      device: cpu
    runtime_env:
      env_vars: *serve_tuning
    logging_config: *logging
    deployments:
      - name: Ingress
        num_replicas: 1
        max_ongoing_requests: 8192
        graceful_shutdown_wait_loop_s: 0.1
        ray_actor_options: {num_cpus: 0}
      - name: IndexShard
        num_replicas: 1
        health_check_period_s: 2
        graceful_shutdown_wait_loop_s: 0.1
        ray_actor_options: {num_cpus: 0}
      - name: Encoder
        max_ongoing_requests: 64
        health_check_period_s: 2
        graceful_shutdown_wait_loop_s: 0.1
        # One replica already uses every core.
        autoscaling_config: {min_replicas: 1, max_replicas: 1}
        ray_actor_options: {num_cpus: 0}
      - name: Metadata
        num_replicas: 1
        max_ongoing_requests: 1024
        health_check_period_s: 2
        graceful_shutdown_wait_loop_s: 0.1
        ray_actor_options: {num_cpus: 0}
      - name: Adapters
        # A request here is a seat for 32 chats. The first chat starts the replica.
        max_ongoing_requests: 1024
        graceful_shutdown_wait_loop_s: 0.1
        graceful_shutdown_timeout_s: 1
        autoscaling_config: &on_demand {min_replicas: 0, max_replicas: 1, upscale_delay_s: 0, downscale_delay_s: 86400}
        ray_actor_options: {num_cpus: 0}
      - name: Vllm
        # Unused without RETENTIVE_VLLM_MODEL.
        max_ongoing_requests: 1024
        health_check_period_s: 2
        graceful_shutdown_wait_loop_s: 0.1
        graceful_shutdown_timeout_s: 1
        autoscaling_config: *on_demand
        ray_actor_options: {num_cpus: 0}

# configs/prod.yaml on Kubernetes. It needs KubeRay, an outside Postgres and two Secrets; see docs/operations.md.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: retentive
spec:
  excludeHeadPodFromServeSvc: true
  # After an upgrade, the old cluster gets this long to finish its streams.
  rayClusterDeletionDelaySeconds: 120
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
      secretName: retentive-ray-token
    headGroupSpec:
      rayStartParams:
        # No replica runs on the head.
        num-cpus: "0"
        num-gpus: "0"
        object-store-memory: "268435456"
        disable-usage-stats: "true"
      template:
        metadata: &labels
          labels: {app: retentive}
        spec:
          automountServiceAccountToken: false
          # They would add variables named RETENTIVE_*.
          enableServiceLinks: false
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-head
              image: &image registry.example.com/retentive:gpu
              env: &env
                # The image keeps ray_bootstrap_config.yaml there. Without it, Ray probes cloud metadata addresses.
                - {name: HOME, value: /home/retentive}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RETENTIVE_ERASURE_LOG, value: /erasures/erasures.log}
              # RETENTIVE_DATABASE_URL and RETENTIVE_ROOT_KEY; also RETENTIVE_METRICS_TOKEN and providers' keys.
              envFrom: &secrets
                - secretRef: {name: retentive}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - &serve {name: serve, containerPort: 8420}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext: &unprivileged
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 16
        rayStartParams:
          num-cpus: "12"
          object-store-memory: "2147483648"
        template:
          metadata: *labels
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *user
            terminationGracePeriodSeconds: 120
            volumes:
              - {name: erasures, persistentVolumeClaim: {claimName: retentive-erasures}}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                env: *env
                envFrom: *secrets
                ports: [*serve]
                volumeMounts: [{name: erasures, mountPath: /erasures}]
                resources:
                  requests: {cpu: "12", memory: 64Gi, nvidia.com/gpu: "1"}
                  limits: {memory: 64Gi, nvidia.com/gpu: "1"}
                securityContext: *unprivileged
  # scripts/kuberay copies the rest from configs/prod.yaml.
  serveConfigV2: |
    # A GPU cluster: `serve run configs/prod.yaml`. As written, it fits one 24 GB GPU, ten cores and 64 GB of RAM.
    # Each node needs RETENTIVE_DATABASE_URL and RETENTIVE_ROOT_KEY in its environment; see docs/operations.md.
    proxy_location: EveryNode
    http_options:
      # Plain HTTP: put a TLS proxy in front.
      host: 0.0.0.0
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
          # HAProxy would send every URL to syslog. And while it splices, it can miss a client's disconnect, which must
          # cancel a chat; Serve has no setting for that. The # cuts off the level that Serve appends.
          RAY_SERVE_HAPROXY_LOG_TARGET: "stderr local0 emerg\n    nosplice #"
          # HAProxy must give up within seconds on a node that has vanished. And when it loses a replica, it must answer 503
          # with Retry-After, where Serve has it say 500. Serve has no setting for these either.
          RAY_SERVE_HAPROXY_TIMEOUT_CONNECT_S: "2"
          RAY_SERVE_HAPROXY_HEALTH_CHECK_INTER: |-
            2s tcp-ut 5s
                option srvtcpka
                srvtcpka-idle 2s
                srvtcpka-intvl 1s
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
          standalone: false
          device: cuda
          shard_ram_bytes: 8589934592
          # With a CUDA context and the encoder, a shard then stays within its tenth of 24 GB.
          shard_gpu_bytes: 1342177280
          vllm_model: Qwen/Qwen3-4B-Instruct-2507
          vllm_arguments: [--enable-auto-tool-choice, --tool-call-parser=hermes]
        runtime_env:
          env_vars: *serve_tuning
        logging_config: *logging
        deployments:
          - name: Ingress
            num_replicas: 4
            max_ongoing_requests: 8192
            health_check_period_s: 2
            health_check_timeout_s: 10
            ray_actor_options: {num_cpus: 1}
          - name: IndexShard
            num_replicas: 4
            health_check_period_s: 2
            health_check_timeout_s: 10
            ray_actor_options: {num_cpus: 1, num_gpus: 0.1}
          - name: Encoder
            max_ongoing_requests: 16
            health_check_period_s: 2
            autoscaling_config:
              min_replicas: 1
              max_replicas: 4
              target_ongoing_requests: 4
              upscale_delay_s: 5
              downscale_delay_s: 300
            ray_actor_options: {num_cpus: 0.25, num_gpus: 0.1}
          - name: Metadata
            # Keys cannot be checked while none is up.
            num_replicas: 2
            max_ongoing_requests: 1024
            health_check_period_s: 2
            health_check_timeout_s: 10
            ray_actor_options: {num_cpus: 0.25}
          - name: Adapters
            # A request here is a seat for 32 chats.
            max_ongoing_requests: 256
            health_check_period_s: 2
            graceful_shutdown_timeout_s: 900
            autoscaling_config:
              min_replicas: 1
              max_replicas: 8
              target_ongoing_requests: 8
              upscale_delay_s: 5
              downscale_delay_s: 300
            ray_actor_options: {num_cpus: 0.25}
          - name: Vllm
            num_replicas: 1
            max_ongoing_requests: 256
            health_check_period_s: 2
            graceful_shutdown_timeout_s: 900
            # vLLM takes exactly this share of the GPU's memory. The shards and one encoder have the other half.
            ray_actor_options: {num_cpus: 0.25, num_gpus: 0.5}

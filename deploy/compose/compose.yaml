# One machine: Retentive, Postgres and a TLS proxy. Secrets and settings go in .env beside this; see docs/operations.md.
name: retentive

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  # A core dump would put content on disk in the clear.
  ulimits: {core: 0}
  logging:
    driver: local

services:
  proxy:
    <<: *service
    image: caddy:2.11-alpine
    environment:
      DOMAIN: ${DOMAIN:-localhost}
    ports: ["80:80", "443:443"]
    networks: [front]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    depends_on:
      retentive: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2020/"]
      interval: 10s

  retentive:
    <<: *service
    image: retentive
    build: ../..
    env_file: .env
    environment:
      RETENTIVE_DATABASE_URL: postgresql://retentive:${POSTGRES_PASSWORD:?set it in .env}@postgres/retentive
      RETENTIVE_ROOT_KEY: ${RETENTIVE_ROOT_KEY:?set it in .env}
    networks: [front, store]
    volumes: ["data:/data"]
    cap_drop: [ALL]
    # Reaps Ray's processes.
    init: true
    # Ray's object store takes 256 MiB of it.
    shm_size: 512m
    stop_grace_period: 45s
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    <<: *service
    image: postgres:18
    # A failed statement's text stays out of the log.
    command: [postgres, -c, max_connections=200, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: retentive
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --no-locale
    networks: [store]
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256m
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, since the server that runs during the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=retentive]
      interval: 5s
      start_period: 60s

networks:
  front:
  store:
    internal: true

volumes:
  certificates:
  data:
  postgres:

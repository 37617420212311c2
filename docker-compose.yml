# export GAUGE3D_REDIS_PASSWORD=$(openssl rand -hex 24)
# docker compose up --detach --scale worker=2
# docker compose --profile gpu up --detach --scale worker=0
# See docs/operations.md.

x-environment: &environment
  GAUGE3D_REDIS_URL: redis://:${GAUGE3D_REDIS_PASSWORD:?set it to a long string of letters and digits}@redis:6379/0
  GAUGE3D_STORE_URL: /store
  GAUGE3D_MODELS_DIR: /store/models
  GAUGE3D_THREADS: ${GAUGE3D_THREADS:-}

x-gauge3d: &gauge3d
  build: {context: ., dockerfile: docker/Dockerfile, target: cpu}
  environment: *environment
  volumes: ["store:/store"]
  depends_on:
    api: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 60s  # Longer than GAUGE3D_SHUTDOWN_SECONDS.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker-health: &worker-health
  test: [CMD, python, -m, gauge3d_workers.health]
  interval: 30s
  timeout: 10s
  start_period: 10m

services:
  redis:
    image: redis:7.2-alpine
    user: redis
    environment:
      REDISCLI_AUTH: ${GAUGE3D_REDIS_PASSWORD:?set it to a long string of letters and digits}
    # The settings come through standard input, which keeps the password off the command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        appendonly yes
        appendfsync always
        save ""
        maxmemory-policy noeviction
        END
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  api:
    <<: *gauge3d
    command: [serve, --workers, "0"]
    environment:
      <<: *environment
      GAUGE3D_TOKENS: ${GAUGE3D_TOKENS:-}
    ports: ["${GAUGE3D_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["store:/store", "data:/data"]
    depends_on:
      redis: {condition: service_healthy}

  worker:
    <<: *gauge3d
    command: [worker]
    healthcheck: *worker-health

  gpu-worker:
    <<: *gauge3d
    profiles: [gpu]
    build: {context: ., dockerfile: docker/Dockerfile, target: cuda}
    command: [worker, --device, cuda]
    healthcheck: *worker-health
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  data:
  redis:
  store:

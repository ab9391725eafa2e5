# `make up` on a GPU, or `make up PROFILE=cpu` without one. docs/deployment.md lists the variables of .env.
name: barcast

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, unlike the default

x-triton-image: &triton-image
  context: .
  dockerfile: deploy/docker/triton.Dockerfile

x-triton: &triton
  <<: *service
  build: *triton-image
  init: true
  depends_on:
    export: { condition: service_completed_successfully }
  shm_size: 1gb # tensors reach the Python backend through shared memory
  volumes:
    - exported:/exported:ro
    - compiled:/cache
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8000/v2/health/ready"]
    interval: 10s
    start_period: 15m # each version of a large model compiles for a minute or two

services:
  export:
    <<: *service
    restart: "no"
    build: *triton-image
    command: [barcast, export, --out=/exported, "--target=${EXPORT_TARGET:-cuda-graphs}"]
    volumes:
      - ${MODELS_DIR:-models}:/models
      - exported:/exported

  triton:
    <<: *triton
    profiles: ["", gpu] # the empty name is active when no profile is named
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  triton-cpu:
    <<: *triton
    profiles: [cpu]
    networks:
      default: { aliases: [triton] }

  gateway:
    <<: *service
    build:
      context: .
      dockerfile: deploy/docker/gateway.Dockerfile
    depends_on:
      triton: { condition: service_healthy, required: false }
      triton-cpu: { condition: service_healthy, required: false }
    environment:
      BARCAST_API_KEY: ${BARCAST_API_KEY:?run `make .env` to write a random one}
      BARCAST_TRITON: triton:8001
      BARCAST_WORKERS: ${BARCAST_WORKERS:-1}
      BARCAST_ALIAS: ${BARCAST_ALIAS:-}
    ports:
      - ${GATEWAY_ADDRESS:-127.0.0.1}:8000:8000
      - ${GATEWAY_ADDRESS:-127.0.0.1}:50051:50051
    read_only: true
    tmpfs: [/tmp]
    volumes:
      - ${MODELS_DIR:-models}:/models:ro
      - journal:/data
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 10s
      start_period: 1m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 1m

  grafana:
    <<: *service
    image: grafana/grafana:12.4.15
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run `make .env` to write a random one}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/service.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 2m

volumes:
  models:
  exported:
  compiled:
  journal:
  prometheus:
  grafana:

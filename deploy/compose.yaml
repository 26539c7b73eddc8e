# One machine that runs everything. Name your cameras in oddlane.toml, then:
#   ODDLANE_DASHBOARD__PASSWORD=... docker compose -f deploy/compose.yaml up --detach
# Kafka and Redis have no passwords here, so only this machine can reach them.
name: oddlane

x-oddlane: &oddlane
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [kafka, redis]
  volumes:
    - ./oddlane.toml:/etc/oddlane/oddlane.toml:ro
    - oddlane:/var/lib/oddlane
  environment: &environment
    ODDLANE_SETTINGS: /etc/oddlane/oddlane.toml
    ODDLANE_KAFKA__BROKERS: kafka:19092
    ODDLANE_REDIS__URL: redis://redis:6379

services:
  ingest:
    <<: *oddlane
    command: [ingest]

  worker:
    <<: *oddlane
    command: [worker]

  sensors:
    <<: *oddlane
    command: [sensors, worker]
    profiles: [sensors]

  serve:
    <<: *oddlane
    command: [serve]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *environment
      ODDLANE_DASHBOARD__HOST: 0.0.0.0
      ODDLANE_DASHBOARD__PASSWORD: ${ODDLANE_DASHBOARD__PASSWORD:?choose a password for the dashboard}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/healthz')"]

  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes: [redis:/data]

volumes:
  oddlane:
  kafka:
  redis:

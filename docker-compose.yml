# A shop that keeps changing in MySQL, and Tailrace keeping Elasticsearch equal to it. See docs/deploying.md.
#
#   docker compose up
#   docker compose --profile monitoring up    # adds Prometheus and Grafana
#   docker compose --profile kafka up         # adds Kafka, and a second pipeline of three processes on it
#   docker compose --profile '*' down -v      # removes it all
#
# The passwords are for a demo, so every port is on loopback.
name: tailrace

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-shop: &shop
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile, target: shop}
  environment:
    SHOP_URL: mysql://root:demo@mysql:3306/shop
    SHOP_READER: tailrace:demo

services:
  mysql:
    image: mysql:8.4.6
    attach: false
    environment:
      MYSQL_ROOT_PASSWORD: demo
    ports: ["127.0.0.1:${MYSQL_PORT:-3307}:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    stop_grace_period: 1m
    healthcheck:
      # By TCP, because the server that initializes the data answers only on the socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 3s
      start_period: 5m

  elasticsearch:
    image: &elasticsearch elasticsearch:8.19.21
    attach: false
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      cluster.routing.allocation.disk.threshold_enabled: "false"
      ES_JAVA_OPTS: -Xms512m -Xmx512m
    ports: ["127.0.0.1:${SEARCH_PORT:-9201}:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=2s"]
      interval: 3s
      start_period: 5m

  # Creates the tables and Tailrace's user, and exits.
  load:
    <<: *shop
    command: [-rate, "0"]
    depends_on:
      mysql: {condition: service_healthy}

  shop:
    <<: *shop
    depends_on:
      load: {condition: service_completed_successfully}

  tailrace:
    <<: &tailrace
      <<: *confined
      build: {context: ., dockerfile: deploy/Dockerfile, target: tailrace}
      mem_limit: 512m
      restart: on-failure
    environment:
      TAILRACE_CONFIG: /etc/tailrace/tailrace.yaml
      TAILRACE_TOKEN: demo
      SHOP_MYSQL: mysql://tailrace:demo@mysql:3306/shop
      SHOP_SEARCH: http://elasticsearch:9200
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8470}:8470"]
    volumes:
      - ./integration/demo/tailrace.yaml:/etc/tailrace/tailrace.yaml:ro,z
      - tailrace:/var/lib/tailrace
    depends_on:
      load: {condition: service_completed_successfully}
      elasticsearch: {condition: service_healthy}

  # Says where everything is, once the shop is searchable. It borrows an image that has curl,
  # and stays, because `up --wait` takes an exit for a failure.
  welcome:
    <<: *confined
    image: *elasticsearch
    tmpfs: [/tmp]
    stop_signal: SIGKILL
    entrypoint:
      - sh
      - -c
      - |
        until curl -fs -o /dev/null -X POST -H 'Authorization: Bearer demo' http://tailrace:8470/v1/wait; do sleep 1; done
        echo "
        The shop changes 20 times a second, and search follows it.

          Search     curl 'http://127.0.0.1:${SEARCH_PORT:-9201}/products/_search?q=title:boots&sort=updated_at:desc&size=3&pretty'
          Dashboard  http://127.0.0.1:${DASHBOARD_PORT:-8470} (its token is: demo)
          Status     docker compose exec tailrace tailrace status
          MySQL      mysql://root:demo@127.0.0.1:${MYSQL_PORT:-3307}/shop

        Ctrl-C stops everything, and 'docker compose down -v' removes its data."
        : >/tmp/said
        exec sleep infinity
    healthcheck:
      test: [CMD-SHELL, test -e /tmp/said]
      interval: 2s
      start_period: 5m
    depends_on:
      tailrace: {condition: service_healthy}

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    attach: false
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro,z
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro,z
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]
      interval: 3s
      start_period: 2m

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.1
    attach: false
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tailrace.json
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/tailrace.yml:ro,z
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/tailrace.yml:ro,z
      - ./deploy/grafana/tailrace.json:/etc/grafana/dashboards/tailrace.json:ro,z
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
      interval: 3s
      start_period: 2m
    depends_on:
      prometheus: {condition: service_healthy}

  kafka:
    profiles: [kafka]
    image: apache/kafka:4.4.0
    attach: false
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_HEAP_OPTS: -Xms256m -Xmx512m
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]
      interval: 3s
      start_period: 5m

  # Identical processes that keep nothing: all of them index, and one at a time reads MySQL.
  # They give each table an index named kafka_TABLE.
  tailrace-kafka:
    <<: *tailrace
    profiles: [kafka]
    deploy: {replicas: 3}
    environment:
      TAILRACE_SOURCE: mysql://tailrace:demo@mysql:3306/shop
      TAILRACE_TARGET: http://elasticsearch:9200
      TAILRACE_PREFIX: kafka_
      TAILRACE_KAFKA_BROKERS: kafka:9092
      TAILRACE_TOKEN: demo
    ports: ["127.0.0.1::8470"] # docker compose port tailrace-kafka 8470
    tmpfs: ["/var/lib/tailrace:mode=1777"]
    depends_on:
      load: {condition: service_completed_successfully}
      elasticsearch: {condition: service_healthy}
      kafka: {condition: service_healthy}

volumes:
  mysql:
  elasticsearch:
  tailrace:
  prometheus:
  grafana:
  kafka:

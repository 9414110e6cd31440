# Adds Tailrace to a compose project that has MySQL, with variables from the shell or from .env:
#
#   TAILRACE_SOURCE=mysql://tailrace@mysql:3306/shop
#   TAILRACE_SOURCE_PASSWORD=...
#   TAILRACE_TARGET=http://search:9200
#
#   docker compose -f compose.yml -f path/to/this/compose.yml up -d
#
# It needs no depends_on: Tailrace waits for both servers, and neither depends on it.
services:
  tailrace:
    image: ${TAILRACE_IMAGE:-tailrace:0.1.0}
    environment:
      TAILRACE_SOURCE: ${TAILRACE_SOURCE:?set it to mysql://user@host:3306/database}
      TAILRACE_TARGET: ${TAILRACE_TARGET:?set it to http://host:9200}
      # These are passed on if they are set.
      TAILRACE_SOURCE_PASSWORD:
      TAILRACE_TARGET_USER:
      TAILRACE_TARGET_PASSWORD:
      TAILRACE_TARGET_API_KEY:
      TAILRACE_TABLES:
      TAILRACE_PREFIX:
      TAILRACE_CONFIG_YAML:
      TAILRACE_MAX_DISK:
      TAILRACE_TOKEN:
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8470}:8470"]
    volumes: ["tailrace:/var/lib/tailrace"]
    restart: unless-stopped
    stop_grace_period: 30s
    mem_limit: ${TAILRACE_MEMORY:-512m}
    cpus: ${TAILRACE_CPUS:-1}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  tailrace:

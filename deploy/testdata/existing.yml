# The project of a user, before the sidecar is added.
services:
  mysql:
    image: mysql:8.4.6
    environment:
      MYSQL_ALLOW_EMPTY_PASSWORD: "1"
    ports: ["127.0.0.1:${MYSQL_PORT}:3306"]
    volumes: ["mysql:/var/lib/mysql", "./existing.sql:/docker-entrypoint-initdb.d/existing.sql:ro"]
  search:
    extends: {file: ../../docker-compose.yml, service: elasticsearch}

volumes:
  mysql:
  elasticsearch:

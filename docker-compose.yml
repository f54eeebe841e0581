# For trying Stockgate on one machine: the passwords are fixed, and every port is on loopback.
#   export STOCKGATE_API_KEY=... STOCKGATE_ADMIN_KEY=...; docker compose up --build
# `stockgate dev` uses only the mysql and redis services.
name: stockgate

x-stockgate: &stockgate
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  # A call may wait for 30 s, and is answered before the process ends.
  stop_grace_period: 45s

x-servers: &servers
  MYSQL_URL: mysql://stockgate:stockgate@mysql:3306/stockgate?allowPublicKeyRetrieval=true
  REDIS_URL: redis://redis:6379

x-after-migration: &after-migration
  migrate:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: stockgate
      MYSQL_USER: stockgate
      MYSQL_PASSWORD: stockgate
    ports:
      - 127.0.0.1:${STOCKGATE_MYSQL_PORT:-13306}:3306
    volumes:
      - mysql-data:/var/lib/mysql
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the socket only.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=stockgate, --password=stockgate, --silent]
      interval: 2s
      retries: 90

  redis:
    image: redis:8
    # Nothing here needs to outlive a restart. BullMQ needs noeviction.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    ports:
      - 127.0.0.1:${STOCKGATE_REDIS_PORT:-16379}:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *stockgate
    command: [migrate]
    environment: *servers
    depends_on:
      mysql:
        condition: service_healthy

  gateway:
    <<: *stockgate
    command: [serve, --no-jobs]
    environment:
      <<: *servers
      # Empty rather than required, so that the other services start without them. The gateway itself insists.
      STOCKGATE_KEYS: ${STOCKGATE_KEYS:-}
      STOCKGATE_API_KEY: ${STOCKGATE_API_KEY:-}
      STOCKGATE_ADMIN_KEY: ${STOCKGATE_ADMIN_KEY:-}
    ports:
      - 127.0.0.1:${PORT:-8080}:8080
    depends_on: *after-migration
    restart: on-failure:3
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 5s
      retries: 6

  worker:
    <<: *stockgate
    command: [worker]
    environment: *servers
    depends_on: *after-migration
    restart: on-failure:3

volumes:
  mysql-data:

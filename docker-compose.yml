# Medusa and its Postgres.
#
#   docker compose up -d                            Medusa at http://127.0.0.1:8080
#   docker compose exec medusa medusa keys create   the first access key
#   docker compose --profile replicas up -d         also two replicas behind nginx, at http://127.0.0.1:8081
#
# Postgres has no password to guess, since it listens on no port: only the containers that mount
# its socket can reach it. Set MEDUSA_HOST=0.0.0.0 to let other machines reach Medusa.

name: medusa

x-medusa: &medusa
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    DATABASE_URL: postgres://medusa@localhost/medusa?host=/var/run/postgresql
    MEDUSA_LOG_FORMAT: json
  volumes:
    - socket:/var/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

services:
  medusa:
    <<: *medusa
    ports:
      - ${MEDUSA_HOST:-127.0.0.1}:8080:8080

  postgres:
    image: postgres:15
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: medusa
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - data:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # While the image sets a new database up, a short-lived server listens on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=medusa]
      interval: 2s
      retries: 60

  replica-1:
    <<: *medusa
    profiles: [replicas]

  replica-2:
    <<: *medusa
    profiles: [replicas]

  balancer:
    image: nginx:stable
    profiles: [replicas]
    restart: unless-stopped
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    ports:
      - ${MEDUSA_HOST:-127.0.0.1}:8081:8080
    depends_on:
      # nginx looks their addresses up once, so it restarts when they are made anew.
      replica-1: {condition: service_healthy, restart: true}
      replica-2: {condition: service_healthy, restart: true}

volumes:
  data:
  socket:

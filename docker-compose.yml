# docker compose up
# docker compose exec threadkeep cat /data/api-key
name: threadkeep

services:
  threadkeep:
    build: .
    environment:
      # The owner migrates, and creates the role that serves. That role can read and append events but not change them.
      THREADKEEP_MIGRATION_URL: postgresql://postgres@/threadkeep?host=/run/postgresql
      THREADKEEP_DATABASE_URL: postgresql://threadkeep_service@/threadkeep?host=/run/postgresql
    ports:
      - 127.0.0.1:${THREADKEEP_PORT:-8420}:8420
    volumes:
      - data:/data
      - socket:/run/postgresql
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  # It has no network: the only way in is its socket, in a volume that only these two containers mount.
  # For a prompt: docker compose exec postgres psql -U postgres threadkeep
  postgres:
    image: pgvector/pgvector:pg18
    network_mode: none
    # The image insists on a password. It gets a random one, which nobody needs or keeps.
    command:
      - sh
      - -c
      - POSTGRES_PASSWORD="$$(head -c 32 /dev/urandom | base64)" exec docker-entrypoint.sh postgres -c log_min_messages=log -c log_min_error_statement=panic
    environment:
      POSTGRES_DB: threadkeep
    volumes:
      - postgres:/var/lib/postgresql
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the server that the image runs while it sets up already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres, --dbname=threadkeep]
      interval: 2s
      timeout: 5s
      start_period: 60s
    shm_size: 256mb
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  data:
  postgres:
  socket:

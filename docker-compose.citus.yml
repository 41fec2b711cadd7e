# The service on a Citus coordinator with two workers. See docs/scaling.md.
#
# printf 'OWNER_PASSWORD=%s\nSERVING_PASSWORD=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) >> .env
# docker compose -f docker-compose.citus.yml up
# docker compose -f docker-compose.citus.yml exec threadkeep cat /data/api-key
name: threadkeep-citus

x-node: &node
  image: citusdata/citus:13.2.0
  command:
    - postgres
    # Errors quote values, and a worker gets statements with their values written in, so neither is logged.
    - --log_min_messages=log
    - --log_min_error_statement=panic
    # Each database that has Citus takes a process and connections on every node. A test run makes dozens.
    - --max_worker_processes=128
    - --max_connections=500
  environment:
    POSTGRES_DB: threadkeep
    POSTGRES_PASSWORD: ${OWNER_PASSWORD:?set it in .env, in letters and digits}
    # What the nodes log in to each other with.
    PGPASSWORD: ${OWNER_PASSWORD}
  healthcheck:
    # Over TCP, because the server that the image runs while it sets up already answers on the socket.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres, --dbname=threadkeep]
    interval: 2s
    timeout: 5s
    start_period: 60s
  shm_size: 256mb
  stop_grace_period: 60s
  restart: unless-stopped

x-threadkeep: &threadkeep
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  coordinator:
    <<: *node
    ports:
      - 127.0.0.1:${CITUS_PORT:-5432}:5432
    volumes:
      - coordinator:/var/lib/postgresql/data

  worker-1:
    <<: *node
    volumes:
      - worker-1:/var/lib/postgresql/data

  worker-2:
    <<: *node
    volumes:
      - worker-2:/var/lib/postgresql/data

  # Joins the nodes, makes the serving role, and tells the coordinator how it logs in to the workers. Safe to repeat.
  join:
    image: citusdata/citus:13.2.0
    entrypoint: [psql, --host=coordinator, --username=postgres, --dbname=threadkeep, --set=ON_ERROR_STOP=1]
    command:
      - --command=SELECT citus_set_coordinator_host('coordinator', 5432)
      - --command=SELECT citus_add_node('worker-1', 5432)
      - --command=SELECT citus_add_node('worker-2', 5432)
      - >-
        --command=DO 'BEGIN
        CREATE ROLE threadkeep_service LOGIN PASSWORD ''${SERVING_PASSWORD:?set it in .env, in letters and digits}'';
        EXCEPTION WHEN duplicate_object THEN NULL; END'
      - >-
        --command=INSERT INTO pg_dist_authinfo VALUES (0, 'threadkeep_service', 'password=${SERVING_PASSWORD}')
        ON CONFLICT DO NOTHING
    environment:
      PGPASSWORD: ${OWNER_PASSWORD}
    healthcheck: {disable: true}
    depends_on:
      coordinator: {condition: service_healthy}
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}

  migrate:
    <<: *threadkeep
    command: [migrate, --distribute]
    environment:
      THREADKEEP_MIGRATION_URL: postgresql://postgres:${OWNER_PASSWORD}@coordinator/threadkeep
      THREADKEEP_DATABASE_URL: &serving postgresql://threadkeep_service:${SERVING_PASSWORD}@coordinator/threadkeep
    healthcheck: {disable: true}
    depends_on:
      join: {condition: service_completed_successfully}

  threadkeep:
    <<: *threadkeep
    command: [serve, --no-migrate]
    environment:
      THREADKEEP_DATABASE_URL: *serving
    ports:
      - 127.0.0.1:${THREADKEEP_PORT:-8420}:8420
    volumes:
      - data:/data
    depends_on:
      migrate: {condition: service_completed_successfully}
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  data:
  coordinator:
  worker-1:
  worker-2:

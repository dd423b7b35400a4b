# tau serve on PostgreSQL; see docs/server.md.
services:
  tau:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:8080:8080"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      AGENT_DATABASE_URL: postgres://tau:${POSTGRES_PASSWORD:?set it to some letters and digits}@postgres/tau
      AI_MODEL:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    volumes: ["data:/data", "workspaces:/workspaces"]
    depends_on:
      postgres: {condition: service_healthy}
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tau
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tau]
      interval: 2s
      retries: 30
volumes:
  data:
  workspaces:
  postgres:

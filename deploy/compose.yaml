# Arcane 3 with arcane-mcp beside it, for Docker Compose or as a Swarm stack. See docs/install.md.
#
# No API key belongs here: each client sends its own.
# Swarm ignores the 127.0.0.1 of a port, and publishes it on every address of every node.

services:
  arcane:
    image: ghcr.io/getarcaneapp/manager:latest
    environment:
      # No hyphen in this message: `docker stack` would take what follows it as the key.
      ARCANE_ENCRYPTION_KEY: ${ARCANE_ENCRYPTION_KEY:?set it to 64 random hex digits}
    ports:
      - 127.0.0.1:3552:3552
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - arcane-data:/app/data
    restart: unless-stopped
    deploy:
      placement:
        # The volume stays on one node. With several managers, name that node here.
        constraints: [node.role == manager]

  arcane-mcp:
    image: ${ARCANE_MCP_IMAGE:-arcane-mcp:local}
    build: ..
    environment:
      ARCANE_URL: http://arcane:3552
      ARCANE_MCP_HTTP_ALLOWED_HOSTS: ${ARCANE_MCP_HTTP_ALLOWED_HOSTS:-arcane-mcp}
      ARCANE_MCP_READ_ONLY: ${ARCANE_MCP_READ_ONLY:-false}
      # Needed with more than one replica.
      ARCANE_MCP_SIGNING_KEY: ${ARCANE_MCP_SIGNING_KEY:-}
    ports:
      - 127.0.0.1:${ARCANE_MCP_PORT:-8080}:8080
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    # Longer than the 25 seconds that running calls get to finish.
    stop_grace_period: 30s
    deploy:
      update_config:
        order: start-first

volumes:
  arcane-data:

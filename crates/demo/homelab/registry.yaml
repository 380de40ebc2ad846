# The images that a simulated host can pull. Where a tag comes twice, the home lab runs the first release
# and a pull brings the last. `script` is what the image's program does, in the demo's small shell; without
# one it logs a line and keeps running.
- { tag: "traefik:3.1", megabytes: 172, cmd: [traefik] }
- { tag: "nginx:1.27", megabytes: 188, cmd: [nginx, -g, daemon off;] }
- { tag: "postgres:16", megabytes: 432, cmd: [postgres] }
- { tag: "redis:7", megabytes: 117, cmd: [redis-server] }
- { tag: "worker:2.4", megabytes: 64, cmd: [worker] }
- { tag: "jellyfin:10.9", megabytes: 1010, cmd: [jellyfin] }
- { tag: "sonarr:4", megabytes: 198, cmd: [/init] }
- { tag: "radarr:5", megabytes: 203, cmd: [/init] }
- { tag: "prometheus:2.54", megabytes: 275, cmd: [prometheus] }
- { tag: "grafana:11", megabytes: 473, cmd: [/run.sh] }
- { tag: "exporter:1.8", megabytes: 23, cmd: [exporter] }
- { tag: "wiki:2.5", megabytes: 511, cmd: [node, server] }
- { tag: "mqtt:2", megabytes: 14, cmd: [mosquitto] }
- { tag: "ghcr.io/getarcaneapp/tools:latest", megabytes: 180, cmd: [sh] }
- { tag: "unused:0.1", megabytes: 96, cmd: [app] }
- tag: photos:1.118
  megabytes: 1320
  cmd: [node, dist/main]
  script: |
    echo "INFO opening postgres://photos:$DB_PASSWORD@$DB_HOST/photos"
    sleep 15
    echo 'FATAL password authentication failed for user "photos"' >&2
    exit 1
- { tag: "shop:stable", megabytes: 141, cmd: [shop] }
- { tag: "shop:stable", megabytes: 143, cmd: [shop], version: 2 }
- { tag: "notes:stable", megabytes: 88, cmd: [notes] }
- tag: notes:stable
  megabytes: 90
  cmd: [notes]
  version: 2
  script: |
    echo 'FATAL migration 42 failed: no such column' >&2
    exit 3

# On no host at the start.
- { tag: "nginx:latest", megabytes: 192, cmd: [nginx, -g, daemon off;] }
- { tag: "nginx:alpine", megabytes: 48, cmd: [nginx, -g, daemon off;] }
- { tag: "caddy:2", megabytes: 49, cmd: [caddy, run] }
- { tag: "traefik/whoami:latest", megabytes: 7, cmd: [/whoami] }
- { tag: "alpine:3.20", megabytes: 8, cmd: [/bin/sh], script: exit 0 }
- { tag: "busybox:latest", megabytes: 4, cmd: [sh], script: exit 0 }

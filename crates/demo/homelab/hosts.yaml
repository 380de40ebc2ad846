# The home lab. A made-up secret reads CANARY-<place>, so that a leak tells where it came from.
- id: "0"
  name: Local Docker (simulated)
  url: http://localhost:3552
  online: true
  spareImages: ["mqtt:2", "unused:0.1"]
  checkedImages: ["shop:stable", "notes:stable"]
  undeployed: [old-forum]
  projects:
    blog:
      compose.yaml: |
        # Our blog. The cache has a file of its own.
        include: [cache.yaml]
        services:
          web:
            container_name: web
            image: nginx:1.27
            restart: unless-stopped
            depends_on: [db]
            ports: ["8080:80"]
            volumes: ["./uploads:/uploads"]
            environment:
              SITE_TITLE: "Diário de 京都 | travels"
              LOG_LEVEL: ${LOG_LEVEL}
              DATABASE_URL: postgres://blog:${DB_PASSWORD}@db:5432/blog
              GH_PAT: CANARY-inline-env
            healthcheck:
              test: "curl -f -H 'Authorization: Bearer CANARY-healthcheck' http://localhost/"
              interval: 30s
          db:
            container_name: db-web
            image: postgres:16
            restart: unless-stopped
            volumes: ["data:/data"]
            environment:
              POSTGRES_USER: blog
              POSTGRES_PASSWORD: ${DB_PASSWORD}
          worker:
            image: worker:2.4
            restart: unless-stopped
            env_file: .env
            volumes: [/scratch]
        volumes:
          data:
      cache.yaml: |
        services:
          cache:
            image: redis:7
            command: redis-server --requirepass CANARY-command
      .env: |
        # Keep this file out of Git.
        LOG_LEVEL=info
        DB_PASSWORD=CANARY-dotenv
        SMTP_PASS='CANARY-dotenv-quoted'
      uploads/photo.txt: |
        the only copy
    photos:
      compose.yaml: |
        services:
          server:
            image: photos:1.118
            restart: on-failure
            depends_on: [database, redis]
            environment:
              DB_HOST: database
              DB_PASSWORD: CANARY-photos-env
          database:
            image: postgres:16
            restart: unless-stopped
            environment:
              POSTGRES_USER: photos
              POSTGRES_PASSWORD: CANARY-photos-database
          redis:
            image: redis:7
            restart: unless-stopped
    proxy:
      compose.yaml: |
        services:
          traefik:
            image: traefik:3.1
            restart: unless-stopped
            ports: ["8443:443"]
            environment:
              CF_DNS_API_TOKEN: CANARY-dns-token
            labels:
              com.docker.compose.custom: CANARY-compose-label
              traefik.http.middlewares.auth.basicauth.users: admin:CANARY-label
            logging:
              driver: json-file
              options:
                max-size: 10m
                labels: CANARY-logging-option
    wiki:
      compose.yaml: |
        services:
          app:
            container_name: wiki
            image: wiki:2.5
            restart: unless-stopped
            healthcheck:
              test: wget -qO- http://localhost/healthz
              interval: 5s
              retries: 2
    shop:
      compose.yaml: |
        services:
          api:
            image: shop:stable
            restart: unless-stopped
    notes:
      compose.yaml: |
        services:
          app:
            image: notes:stable
            restart: unless-stopped
    media:
      compose.yaml: |
        x-routed: &routed
          restart: unless-stopped
          environment: { TZ: Europe/Lisbon, PUID: "1000", PGID: "1000" }
        services:
          jellyfin:
            <<: *routed
            image: jellyfin:10.9
            ports: ["8096:8096"]
            volumes: [jellyfin-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.jellyfin.rule=Host(`jellyfin.home.arpa`)"]
          sonarr:
            <<: *routed
            image: sonarr:4
            volumes: [sonarr-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.sonarr.rule=Host(`sonarr.home.arpa`)"]
          radarr:
            <<: *routed
            image: radarr:5
            volumes: [radarr-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.radarr.rule=Host(`radarr.home.arpa`)"]
          lidarr:
            <<: *routed
            image: radarr:5
            volumes: [lidarr-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.lidarr.rule=Host(`lidarr.home.arpa`)"]
          prowlarr:
            <<: *routed
            image: sonarr:4
            volumes: [prowlarr-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.prowlarr.rule=Host(`prowlarr.home.arpa`)"]
          bazarr:
            <<: *routed
            image: sonarr:4
            volumes: [bazarr-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.bazarr.rule=Host(`bazarr.home.arpa`)"]
        volumes:
          jellyfin-config:
          sonarr-config:
          radarr-config:
          lidarr-config:
          prowlarr-config:
          bazarr-config:
    monitoring:
      compose.yaml: |
        x-routed: &routed
          restart: unless-stopped
          environment: { TZ: Europe/Lisbon, PUID: "1000", PGID: "1000" }
        services:
          prometheus:
            <<: *routed
            image: prometheus:2.54
            volumes: [prometheus-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.prometheus.rule=Host(`prometheus.home.arpa`)"]
          alertmanager:
            <<: *routed
            image: prometheus:2.54
            volumes: [alertmanager-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.alertmanager.rule=Host(`alertmanager.home.arpa`)"]
          grafana:
            <<: *routed
            image: grafana:11
            ports: ["3000:3000"]
            volumes: [grafana-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.grafana.rule=Host(`grafana.home.arpa`)"]
          node-exporter:
            <<: *routed
            image: exporter:1.8
            volumes: [node-exporter-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.node-exporter.rule=Host(`node-exporter.home.arpa`)"]
          cadvisor:
            <<: *routed
            image: exporter:1.8
            volumes: [cadvisor-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.cadvisor.rule=Host(`cadvisor.home.arpa`)"]
        volumes:
          prometheus-config:
          alertmanager-config:
          grafana-config:
          node-exporter-config:
          cadvisor-config:
    old-forum:
      compose.yaml: |
        services:
          forum:
            image: wiki:2.5
            volumes: [forum-config:/config]
        volumes:
          forum-config:
  containers:
    chatty:
      image: nginx:1.27
      command:
        - sh
        - -c
        - |
          seq -f 'INFO GET /item/%g 200' 1 136
          echo 'ERROR order 7731 lost: disk quota exceeded' >&2
          seq -f 'INFO GET /item/%g 200' 138 20000
          sleep infinity
    legacy-cron:
      image: worker:2.4
      command: sh -c 'exit 137'
      environment: [AWS_SECRET_ACCESS_KEY=CANARY-aws]
    toolbox:
      image: worker:2.4
      network_mode: host
      volumes: ["/var/run/docker.sock:/var/run/docker.sock"]
  volumes:
    blog_data:
      files:
        posts.db: |
          post 1
    nas:
      options: { type: cifs, device: //nas/share, o: "username=nas,password=CANARY-volume-option" }
  # Each service is a list of its specs, oldest first, so that there is one to roll back to.
  swarm:
    - - Name: api
        Labels: {}
        Mode: { Replicated: { Replicas: 1 } }
        TaskTemplate:
          ForceUpdate: 0
          ContainerSpec: { Image: "nginx:1.27", Env: [API_TOKEN=CANARY-swarm-env, RELEASE=1] }
      - Name: api
        Labels: {}
        Mode: { Replicated: { Replicas: 1 } }
        TaskTemplate:
          ForceUpdate: 0
          ContainerSpec: { Image: "nginx:1.27", Env: [API_TOKEN=CANARY-swarm-env, RELEASE=2] }

- id: 5e1f7c52-3b0a-4d6e-9a41-7c2d8e90b6f3
  name: edge
  url: http://edge.home.arpa:3553
  online: true
  projects:
    blog:
      compose.yaml: |
        services:
          mirror:
            image: nginx:1.27
            restart: unless-stopped
            ports: ["8080:80"]
            volumes: [mirror-config:/config]
        volumes:
          mirror-config:
    sensors:
      compose.yaml: |
        x-routed: &routed
          restart: unless-stopped
          environment: { TZ: Europe/Lisbon, PUID: "1000", PGID: "1000" }
        services:
          mqtt:
            <<: *routed
            image: mqtt:2
            volumes: [mqtt-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.mqtt.rule=Host(`mqtt.home.arpa`)"]
          exporter:
            <<: *routed
            image: exporter:1.8
            volumes: [exporter-config:/config]
            labels: [traefik.enable=true, "traefik.http.routers.exporter.rule=Host(`exporter.home.arpa`)"]
        volumes:
          mqtt-config:
          exporter-config:

- id: a77c90d4-61e8-4f2b-8c35-0b9f4e1d27aa
  name: attic
  url: http://admin:CANARY-environment-url@attic.home.arpa:3553

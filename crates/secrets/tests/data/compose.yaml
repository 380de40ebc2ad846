# Media stack. Note: it needs the proxy network.
name: media
x-env: &env
  TZ: Europe/Berlin
  API_KEY: «shared-key»   # from the admin page
x-common: &common
  restart: unless-stopped
  logging: &log
    driver: json-file
    options: {max-size: 10m, splunk-token: «splunk»}
x-password: &password «anchored»
x-unused:
  image: busybox
  vault: «stored»
services:
  app:
    <<: *common
    image: "ghcr.io/me/app:${APP_TAG:-1.2}"  # pinned: 1.3 breaks the login
    # image: ghcr.io/me/app:edge
    hostname: ${NODE:-host-default}
    domainname: ${NODE_SECRET:-«default»}
    environment:
      <<: *env
      DB_HOST: db
      DB_PASSWORD: *password
      # OLD_PASSWORD: «commented»
      TITLE: "«Crónicas de 東京»"
      EMPTY:
      DEBUG: true
      PIN: «123456»
      TLS_KEY: | # pasted
        «first line
        second line»

      QUOTED: '«it''s # here»' # kept
      FOLDED: "«one
        two»"
      DEFAULTED: ${DEFAULTED:-«fallback»}
      REQUIRED: ${REQUIRED:?set it in .env}
      DATABASE_URL: postgres://«app:${DB_PASSWORD}»@db:5432/app
    command: [
      "serve",
      "--token=«flag-value»"
    ]
    healthcheck:
      test: ["CMD-SHELL", "curl --header «probe» localhost"]
      interval: 30s
    ports:
    - "${WEB_PORT:-8080}:80"
    # - "8443:443"
    labels:
      - "traefik.http.routers.app.rule=Host(`app.${DOMAIN}`)"
      - traefik.http.middlewares.auth.basicauth.users=«me:$$apr1$$hash»
    deploy: {resources: {limits: {memory: 1G}}, labels: [owner=«someone»]}
  worker:
    build:
      context: https://«bot:git-token»@git.example.org/me/worker.git
      args: [NPM_TOKEN=«npm», NODE_VERSION=22]
    environment:
      - PUID=1000
      - PASSED_THROUGH
      - "SMTP_PASSWORD=«with spaces»"
      # - OLD_TOKEN=«retired»
    entrypoint: /run.sh --key «entry»
    post_start:
      - command: register «hook»
        user: root
volumes:
  media:
    driver_opts: {type: nfs, o: "addr=10.0.0.2,rw", device: ":/export"}
  share:
    driver_opts:
      type: cifs
      o: «username=nas,password=mount»
      device: //nas/share
configs:
  site:
    content: >-
      «inline config»
secrets:
  db: {file: ./db.txt}

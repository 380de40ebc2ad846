# The image holds the binary, the C library and the CA roots: no shell and no package manager.
#
# FILES=compiled builds from source. FILES=prebuilt takes dist/image-<arch>.tar, which
# packaging/image-files.sh makes from a binary, and so needs no base image and no emulator.
ARG FILES=compiled

FROM rust:1-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked \
    && packaging/image-files.sh target/release/arcane-mcp /image.tar \
    && mkdir /image \
    && tar -xf /image.tar -C /image

FROM scratch AS compiled
COPY --from=build /image /

FROM scratch AS prebuilt
ARG TARGETARCH
ADD dist/image-${TARGETARCH}.tar /

FROM ${FILES}
LABEL org.opencontainers.image.title="arcane-mcp" org.opencontainers.image.licenses="MIT"
# Loopback inside a container cannot be reached from outside it.
ENV ARCANE_MCP_HTTP_ADDR=0.0.0.0:8080
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["arcane-mcp", "health"]
ENTRYPOINT ["arcane-mcp"]
CMD ["--http"]

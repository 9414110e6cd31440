# Build from the repository's root: docker build -f deploy/Dockerfile -t tailrace .
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/tailrace ./integration/demo/shop \
 && mkdir -p /state/tailrace

# The demo's shop, which loads a few tables and keeps changing them.
FROM scratch AS shop
COPY --from=build /out/shop /usr/local/bin/shop
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/shop"]

FROM scratch AS tailrace
LABEL org.opencontainers.image.title="Tailrace" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# A new volume takes its owner from this folder, the only one that Tailrace writes.
COPY --from=build --chown=65532:65532 /state/ /var/lib/
COPY --from=build /out/tailrace /usr/local/bin/tailrace
USER 65532:65532
ENV TAILRACE_DATA_DIR=/var/lib/tailrace TAILRACE_LISTEN=0.0.0.0:8470
VOLUME /var/lib/tailrace
EXPOSE 8470
HEALTHCHECK --interval=5s --timeout=10s --start-period=5m CMD ["/usr/local/bin/tailrace", "health"]
ENTRYPOINT ["/usr/local/bin/tailrace"]
CMD ["run"]

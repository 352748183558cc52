ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/cqlflow ./cmd/cqlflow
# An empty folder, to become the state directory.
WORKDIR /out/state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/cqlflow /cqlflow
COPY --from=build --chown=65532:65532 /out/state /var/lib/cqlflow
COPY LICENSE /
USER 65532:65532
EXPOSE 9640
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["/cqlflow", "health"]
ENTRYPOINT ["/cqlflow"]
CMD ["run", "/etc/cqlflow/config.yaml"]

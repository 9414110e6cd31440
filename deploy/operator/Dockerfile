# Build from this folder: docker build -t tailrace-operator .
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /tailrace-operator .

FROM scratch
COPY --from=build /tailrace-operator /tailrace-operator
USER 65532:65532
ENTRYPOINT ["/tailrace-operator"]

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /tau ./cmd/tau

FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home tau && install -d -o tau -m 700 /data /workspaces
COPY --from=build /tau /usr/local/bin/tau
USER 10001
WORKDIR /home/tau
ENV TAU_AGENT_DIR=/data AGENT_WORKSPACE_ROOT=/workspaces
VOLUME /data /workspaces
EXPOSE 8080
ENTRYPOINT ["tau"]
CMD ["serve", "--addr", ":8080"]

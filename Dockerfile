FROM debian:12-slim AS build
WORKDIR /src
COPY hack/lib.sh hack/setup hack/
RUN hack/setup --build
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache hack/deb

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update && \
    apt-get install -y --no-install-recommends /build/rayferry_*.deb && \
    rm -rf /var/lib/apt/lists/*
USER 65532:65532
ENTRYPOINT ["rayferry"]
CMD ["run"]

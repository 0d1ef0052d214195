FROM rust:1.95-bookworm AS build
WORKDIR /medusa
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/medusa/target \
    cargo install --locked --profile production --path . --root /usr/local

FROM debian:bookworm-slim
# The certificates are for TLS to Postgres and MLflow, and curl is for the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data medusa
COPY --from=build /usr/local/bin/medusa /usr/local/bin/
USER 10001
# With no DATABASE_URL, the SQLite file goes here.
WORKDIR /data
VOLUME /data
ENV MEDUSA_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["medusa"]
CMD ["serve"]

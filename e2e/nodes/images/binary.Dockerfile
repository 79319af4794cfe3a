# Runs as the image of the real Dockerfile does, but holds a binary that is already built, and its libraries.
FROM debian:12-slim
COPY . /usr/local/
ENV LD_LIBRARY_PATH=/usr/local/lib
USER 65532:65532
ENTRYPOINT ["rayferry"]
CMD ["run"]

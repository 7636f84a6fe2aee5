# docker build -t ortrun .
# docker build -t ortrun:cuda --target cuda .
#
# --build-arg PACKAGES=ffmpeg adds video.
# deploy/compose.yaml and deploy/kubernetes-serve.yaml run the image as a server, with probes.

FROM golang:1.26-bookworm AS source
RUN apt-get update && apt-get install -y --no-install-recommends libjpeg-dev python3-pip
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-cpu
ARG VERSION=devel
RUN mkdir /opt/ortrun && tar -xzf "$(scripts/release.sh cpu)" --strip-components=1 -C /opt/ortrun

FROM source AS build-cuda
ARG VERSION=devel
RUN mkdir /opt/ortrun && tar -xzf "$(scripts/release.sh cuda)" --strip-components=1 -C /opt/ortrun

FROM nvidia/cuda:13.0.0-cudnn-runtime-ubuntu24.04 AS cuda
ARG PACKAGES
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates $PACKAGES \
    && rm -rf /var/lib/apt/lists/* && install -d -m 1777 /var/cache/ortrun /data
COPY --from=build-cuda /opt/ortrun /opt/ortrun
ENV PATH=/opt/ortrun:$PATH ORTRUN_CACHE=/var/cache/ortrun
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["ortrun"]

# The default target. ONNX Runtime needs glibc and libstdc++, so not scratch or Alpine.
FROM debian:bookworm-slim AS cpu
ARG PACKAGES
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates $PACKAGES \
    && rm -rf /var/lib/apt/lists/* && install -d -m 1777 /var/cache/ortrun /data
COPY --from=build-cpu /opt/ortrun /opt/ortrun
ENV PATH=/opt/ortrun:$PATH ORTRUN_CACHE=/var/cache/ortrun
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["ortrun"]

# Serves ./model.onnx at http://127.0.0.1:8080, and to the other services of this
# file, such as Home Assistant, at http://ortrun:8080:
#
#   ORTRUN_TOKEN=$(cat token.txt) docker compose up
services:
  ortrun:
    image: ortrun
    command: [serve, -m, model.onnx, --listen, ":8080"]
    environment:
      ORTRUN_TOKEN: ${ORTRUN_TOKEN:?set it to the token that clients are to send}
    ports: ["127.0.0.1:8080:8080"] # without 127.0.0.1, other machines can connect too
    volumes: ["./model.onnx:/data/model.onnx:ro"]
    # The image has no curl, so bash makes the request.
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q '200 OK' <&3"]
      start_period: 5m
      interval: 10s
      timeout: 5s
    stop_grace_period: 1m # long enough to answer a full queue
    restart: unless-stopped

# The kind backend: nodes and MinIO are Docker containers on kind's network.

REGISTRY=localhost # only a name: images are loaded into the nodes, never pulled
S3_PORT=${TRAINYARD_S3_PORT:-9000}
S3_ENDPOINT_OUTSIDE=http://127.0.0.1:$S3_PORT
S3_IMAGE=${TRAINYARD_S3_IMAGE:-quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z}
ENTER_NETWORK=(env)

node_container() { if [[ $1 == 1 ]]; then echo "$NAME-worker"; else echo "$NAME-worker$1"; fi; }

s3_endpoint() { docker inspect --format 'http://{{.NetworkSettings.Networks.kind.IPAddress}}:9000' "$NAME-s3"; }

cluster_exists() { docker container inspect "$NAME-control-plane" &>/dev/null; }

cluster_up() {
  local n
  command -v kind >/dev/null || die "missing: kind. See https://kind.sigs.k8s.io/docs/user/quick-start/#installation"
  need_conda kubectl:kubernetes-client=1.34 helm:kubernetes-helm
  cluster_exists || kind create cluster --name "$NAME" --config "$ROOT/kind-config.yaml"
  docker start "$NAME-control-plane" >/dev/null
  wait_for "the kubeconfig" kind export kubeconfig --name "$NAME"
  wait_for "the API server" in_cluster kubectl get --raw /readyz
  for n in "${NODES[@]}"; do start_node "$n"; done
  start_s3 2>/dev/null ||
    docker run --detach --name "$NAME-s3" --network kind --publish "127.0.0.1:$S3_PORT:9000" \
      --env "MINIO_ROOT_USER=$S3_ACCESS_KEY" --env "MINIO_ROOT_PASSWORD=$S3_SECRET_KEY" --env MINIO_UPDATE=off \
      "$S3_IMAGE" server /data >/dev/null
}

cluster_down() {
  docker rm --force --volumes "$NAME-s3" &>/dev/null || true
  ! cluster_exists || kind delete cluster --name "$NAME"
}

start_node() { # N
  local heartbeat=""
  if [[ $(docker inspect --format '{{.State.Running}}' "$(node_container "$1")") != true ]]; then
    heartbeat=$(node_heartbeat "$1")
    docker start "$(node_container "$1")" >/dev/null
  fi
  wait_for "node$1 to be Ready" node_is_back "$1" "$heartbeat"
}

stop_node() { docker stop --signal KILL "$(node_container "$1")" >/dev/null; }
start_s3() { docker start "$NAME-s3" >/dev/null; }
stop_s3() { docker stop --signal KILL "$NAME-s3" >/dev/null; }

API_MANIFEST=/etc/kubernetes/manifests/kube-apiserver.yaml
stop_api() { docker exec "$NAME-control-plane" mv "$API_MANIFEST" /root/; }

start_api() {
  docker exec "$NAME-control-plane" mv "/root/${API_MANIFEST##*/}" "$API_MANIFEST"
  wait_for "the API server" in_cluster kubectl get --raw /readyz
}

node_exec() { docker exec --interactive "$(node_container "$1")" "${@:2}"; }

start_hdfs() {
  echo "HDFS is not offered on kind, only on the bare cluster" >&2
  exit 3
}

image_exists() { docker image inspect "$1" &>/dev/null; }
build_image() { docker buildx build --load --tag "$@"; } # NAME BUILD-OPTION...
build_with_micromamba() { build_image "$@"; }            # the Dockerfile names an image that holds micromamba

load_image() { # NAME
  kind load docker-image --quiet --name "$NAME" --nodes "$(node_container 1),$(node_container 2)" "$1"
}

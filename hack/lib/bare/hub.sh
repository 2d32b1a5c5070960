# What runs outside the nodes: the control plane, DNS, the image registry and S3.

HUB_DAEMONS=(scheduler controllers dns apiserver etcd registry s3)
PKI=$RUN/pki

hub_is_running() {
  local daemon
  [[ -e /run/netns/$NAME && -e $RUN/complete ]] || return 1
  for daemon in "${HUB_DAEMONS[@]}"; do is_running "$daemon" || return 1; done
}

start_hub() {
  start_registry
  start_s3
  start_daemon etcd "$NAME" etcd --data-dir "$RUN/etcd" --unsafe-no-fsync
  create_credentials
  start_api
  start_daemon controllers "$NAME" kube-controller-manager "--kubeconfig=$KUBECONFIG" --leader-elect=false \
    "--root-ca-file=$PKI/apiserver.crt" "--service-account-private-key-file=$PKI/tokens.key" \
    --node-monitor-grace-period=20s --kube-api-qps=200 --kube-api-burst=400
  start_daemon scheduler "$NAME" kube-scheduler "--kubeconfig=$KUBECONFIG" --leader-elect=false
  start_dns
  wait_for "the registry" in_cluster curl --fail "http://$REGISTRY/v2/"
}

start_s3() {
  ! is_running s3 || return 0
  start_daemon s3 "$NAME" "MINIO_ROOT_USER=$S3_ACCESS_KEY" "MINIO_ROOT_PASSWORD=$S3_SECRET_KEY" \
    MINIO_BROWSER=off MINIO_UPDATE=off minio server --address :9000 "$RUN/s3"
}

stop_s3() { stop_daemon s3; }

create_credentials() {
  local token
  token=$(openssl rand -hex 24)
  mkdir -m 700 "$PKI"
  echo "$token,admin,admin,system:masters" >"$PKI/users.csv"
  openssl genrsa -out "$PKI/tokens.key" 2048 2>/dev/null
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: $NAME
contexts: [{name: $NAME, context: {cluster: $NAME, user: admin, namespace: default}}]
clusters: [{name: $NAME, cluster: {server: "https://$HUB:6443", certificate-authority: "$PKI/apiserver.crt"}}]
users: [{name: admin, user: {token: "$token"}}]
END
}

start_api() {
  ! is_running apiserver || return 0
  # The hub has no route to Services. With aggregator routing, a webhook such as Kueue's is called at its pod's address.
  start_daemon apiserver "$NAME" kube-apiserver --etcd-servers=http://127.0.0.1:2379 "--advertise-address=$HUB" \
    "--cert-dir=$PKI" "--token-auth-file=$PKI/users.csv" --authorization-mode=RBAC --allow-privileged \
    "--service-cluster-ip-range=$SERVICE_RANGE" --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local --enable-aggregator-routing \
    "--service-account-signing-key-file=$PKI/tokens.key" "--service-account-key-file=$PKI/tokens.key"
  wait_for "the API server" in_cluster kubectl get --raw /readyz
}

stop_api() { stop_daemon apiserver; }

start_dns() {
  cat >"$RUN/Corefile" <<END
. {
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig $KUBECONFIG $NAME
    pods insecure
  }
}
END
  start_daemon dns "$NAME" coredns -conf "$RUN/Corefile"
}

start_registry() {
  cat >"$RUN/registry.yaml" <<END
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
http: {addr: "$REGISTRY"}
storage: {filesystem: {rootdirectory: "$CLUSTER_DIR/registry"}}
END
  start_daemon registry "$NAME" docker-registry serve "$RUN/registry.yaml"
}

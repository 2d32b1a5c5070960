# Messages, waits, and the environment of a command that talks to the cluster.

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

wait_for() { # WHAT COMMAND...
  local deadline=$((SECONDS + 120))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || die "gave up waiting for $1${LOGS:+; the logs are in $LOGS}"
    sleep 0.2
  done
}

# Waits for these processes. A bare `wait` would hide failures, and would also wait for the cluster's own processes.
wait_all() { # PID...
  local pid status=0
  for pid; do wait "$pid" || status=$?; done
  return "$status"
}

exec_in_cluster() { # COMMAND...
  unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
  export AWS_EC2_METADATA_DISABLED=true
  exec "${ENTER_NETWORK[@]}" "$@"
}

in_cluster() { (exec_in_cluster "$@"); }

node_heartbeat() { # N
  in_cluster kubectl get lease "node$1" -n kube-node-lease -o 'jsonpath={.spec.renewTime}' 2>/dev/null || true
}

# A node that lost power stays Ready for a while, so only a newer heartbeat than HEARTBEAT shows that the node is back.
node_is_back() { # N HEARTBEAT
  [[ $(node_heartbeat "$1") != "$2" ]] && in_cluster kubectl wait --for=condition=Ready --timeout=0 "node/node$1"
}

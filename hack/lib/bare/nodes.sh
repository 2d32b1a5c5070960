# A node is a process tree with namespaces and cgroups of its own; node-init is its PID 1.

start_node() { # N
  local heartbeat=""
  set_cable "$1" up
  if ! is_running "node$1"; then
    remove_pod_links "$1"
    heartbeat=$(node_heartbeat "$1")
    configure_node "$1"
    start_daemon "node$1" "$NAME-node$1" "$ROOT/hack/lib/bare/node-init" power-on "$RUN/node$1" "$NAME-node$1"
  fi
  wait_for "node$1 to be Ready" node_is_back "$1" "$heartbeat"
}

stop_node() { # N
  set_cable "$1" down # first, because a machine that loses power closes no connection
  power_off "$1"
}

node_init_pid() { # N; fails unless the node runs
  local parent
  parent=$(daemon_pid "node$1") && pgrep --parent "$parent"
}

power_off() { # N
  local init
  init=$(node_init_pid "$1") || init=""
  stop_daemon "node$1"
  # The kernel ends a namespace's PID 1 last.
  [[ -z $init ]] || wait_for "node$1's processes to end" has_ended "$init"
}

node_exec() { # N COMMAND...
  local init
  init=$(node_init_pid "$1") || die "node$1 is off: start it with 'hack/cluster start-node $1'"
  nsenter --target "$init" --pid --mount --net --uts --ipc --cgroup "${@:2}"
}

remove_node() { # N
  local cgroup
  power_off "$1"
  [[ -f $RUN/node$1/cgroups ]] || return 0
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || wait_for "$cgroup to be empty" find "$cgroup" -type d -delete
  done <"$RUN/node$1/cgroups"
}

configure_node() { # N
  local dir=$RUN/node$1
  mkdir -p "$dir"/{cni,kubelet,pod-logs}
  cat >"$dir/cni/pods.conflist" <<END
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "$(node_pod_range "$1")", "routes": [{"dst": "0.0.0.0/0"}]}
  }]
}
END
  cat >"$dir/containerd.toml" <<END
version = 2
root = "$CLUSTER_DIR/containerd/node$1"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
disable_apparmor = true
restrict_oom_score_adj = true # lowering a score takes CAP_SYS_RESOURCE, which a sandboxed root may lack
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "$dir/cni"
registry.mirrors."$REGISTRY".endpoint = ["http://$REGISTRY"]
END
  cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only the cluster's own namespaces can reach a kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [$HUB]
resolvConf: ""
podLogsDir: $dir/pod-logs
volumePluginDir: $dir/volume-plugins
nodeLeaseDurationSeconds: 20
# The machine is not the kubelet's to manage: accept its swap, its cgroups, its limits and its full disk.
failSwapOn: false
failCgroupV1: false
cgroupDriver: cgroupfs
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
END
  cat >"$dir/kube-proxy.yaml" <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "$KUBECONFIG"}
clusterCIDR: $POD_RANGE
# Zero leaves the machine's own settings alone.
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
  declare -p KUBECONFIG >"$dir/environment"
  echo "NODE_ADDRESS=$(node_address "$1")" >>"$dir/environment"
}

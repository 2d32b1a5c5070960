# One bridge in the hub, with a cable to each node. No namespace has a link to the machine's own network.

POD_RANGE=10.244.0.0/16
SERVICE_RANGE=10.96.0.0/16

node_address() { echo "10.200.0.1$1"; }
node_pod_range() { echo "10.244.$1.0/24"; }

create_network() {
  local n
  ip netns add "$NAME"
  ip -netns "$NAME" -batch - <<END
link set lo up
link add switch up type bridge
address add $HUB/24 dev switch
END
  for n in "${NODES[@]}"; do connect_node "$n"; done
}

connect_node() { # N
  local peer netns=$NAME-node$1
  ip netns add "$netns"
  ip -netns "$NAME" -batch - <<END
link add node$1 type veth peer name eth0 netns $netns
link set node$1 master switch up
route add $(node_pod_range "$1") via $(node_address "$1")
END
  # Service addresses need some route before kube-proxy can rewrite them. The hub has nowhere to forward to.
  ip -netns "$netns" -batch - <<END
link set lo up
link set eth0 up
address add $(node_address "$1")/24 dev eth0
route add default via $HUB
END
  for peer in "${NODES[@]}"; do
    [[ $peer == "$1" ]] || ip -netns "$netns" route add "$(node_pod_range "$peer")" via "$(node_address "$peer")"
  done
  nsenter "--net=/run/netns/$netns" sysctl --quiet --write net.ipv4.ip_forward=1
}

set_cable() { ip -netns "$NAME" link set "node$1" "$2"; } # N up|down

# A dead pod's unclosed connections keep its link and its route for minutes. A new pod that got the same address would
# have no route of its own, and so no network for the rest of its life.
remove_pod_links() { # N
  local link
  for link in $(ip -netns "$NAME-node$1" -brief link | grep --only-matching '^veth[^@]*'); do
    ip -netns "$NAME-node$1" link delete "$link" 2>/dev/null || true # it may have gone by itself just now
  done
}

remove_network() {
  local netns
  for netns in "$NAME" "${NODES[@]/#/$NAME-node}"; do
    [[ ! -e /run/netns/$netns ]] || ip netns delete "$netns"
  done
}

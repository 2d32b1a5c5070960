# Builds images with buildah, and brings them to the nodes through the hub's registry.

PAUSE_IMAGE=$REGISTRY/pause:1
BASE_IMAGE=localhost/trainyard-base:bookworm
MICROMAMBA_IMAGE=localhost/trainyard-micromamba:1
CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt
BUILDAH=(buildah --root "$STATE/buildah" --runroot "/run/trainyard-buildah$STATE" --storage-driver overlay)

image_exists() { "${BUILDAH[@]}" inspect --type image "$1" &>/dev/null; }

# Makes the base image from Debian's packages, so that no image registry has to be reachable.
provide_base_image() {
  local container archive=$STATE/base.tar
  ! image_exists "$BASE_IMAGE" || return 0
  say "making a Debian base image"
  mmdebstrap --quiet --variant=apt --include=ca-certificates,python3,python3-venv bookworm "$archive"
  container=$("${BUILDAH[@]}" from scratch)
  "${BUILDAH[@]}" add --quiet "$container" "$archive" /
  "${BUILDAH[@]}" config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  "${BUILDAH[@]}" commit --quiet --rm "$container" "$BASE_IMAGE" >/dev/null
  rm "$archive"
}

provide_pause_image() {
  local container
  if ! image_exists "$PAUSE_IMAGE"; then
    container=$("${BUILDAH[@]}" from scratch)
    "${BUILDAH[@]}" copy --quiet "$container" /bin/busybox /sleep
    "${BUILDAH[@]}" config --user 65535 --entrypoint '["/sleep", "inf"]' "$container"
    "${BUILDAH[@]}" commit --quiet --rm "$container" "$PAUSE_IMAGE" >/dev/null
  fi
  push_image "$PAUSE_IMAGE"
}

build_image() { # NAME BUILD-OPTION...
  local log=$LOGS/build.log
  provide_base_image
  "${BUILDAH[@]}" build --layers --pull-never --network host --volume "$CA_BUNDLE:$CA_BUNDLE:ro" \
    --build-arg "BASE_IMAGE=$BASE_IMAGE" --tag "$@" &>"$log" || die "the build failed:"$'\n'"$(tail -n 30 "$log")"
}

# The machine's own micromamba stands in for its makers' image, so that no image registry has to be reachable.
build_with_micromamba() { # NAME BUILD-OPTION...
  local container program
  program=$(command -v micromamba) || die "missing: micromamba, which builds $1"
  container=$("${BUILDAH[@]}" from scratch)
  "${BUILDAH[@]}" copy --quiet "$container" "$(realpath "$program")" /bin/micromamba
  "${BUILDAH[@]}" commit --quiet --rm "$container" "$MICROMAMBA_IMAGE" >/dev/null
  build_image "$1" --build-arg "MICROMAMBA_IMAGE=$MICROMAMBA_IMAGE" "${@:2}"
}

push_image() { # NAME
  in_cluster "${BUILDAH[@]}" push --quiet --tls-verify=false --compression-format zstd --compression-level 1 "$1"
}

load_image() { # NAME
  local n lacking=() pulls=()
  for n in "${NODES[@]}"; do
    [[ -n $(node_exec "$n" ctr --namespace k8s.io images list --quiet "name==$1") ]] || lacking+=("$n")
  done
  ((${#lacking[@]})) || return 0
  push_image "$1"
  for n in "${lacking[@]}"; do
    node_exec "$n" env -i "PATH=$PATH" ctr --namespace k8s.io images pull --plain-http "$1" >/dev/null 2>>"$LOGS/pull.log" &
    pulls+=($!)
  done
  wait_all "${pulls[@]}"
}

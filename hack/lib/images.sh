# Which images the cluster needs. A tag is a hash of the image's inputs, so a tag that exists needs no build.

IMAGES=(operator plain conda trainer) # conda has a folder of its own; the others are targets of the Dockerfile
CONDA_IMAGE_FOLDER=tests/images/conda

image_inputs() { # TARGET
  [[ $1 != conda ]] || { find "$CONDA_IMAGE_FOLDER" -type f && return; }
  printf '%s\n' Dockerfile .dockerignore hack/install-torch requirements/{build,fbgemm-cpu,torch-cpu,trainer}.txt
  [[ $1 != plain ]] || return 0
  printf '%s\n' pyproject.toml requirements/operator.txt
  find operator trainers -name __pycache__ -prune -o -type f -print
}

hash_image_inputs() ( # TARGET
  cd "$ROOT" || exit
  image_inputs "$1" | LC_ALL=C sort | tr '\n' '\0' | xargs -0 openssl dgst -sha256 | openssl dgst -sha256 -r | cut -c -12
)

image_repository() { echo "$REGISTRY/trainyard-$1"; }
image_name() { echo "$(image_repository "$1"):$(image_tag "$1")"; }

image_tag() { # TARGET
  case $1 in
    conda) echo "$CONDA_TAG" ;;
    plain) echo "$DEPENDENCIES_TAG" ;;
    *) echo "$CODE_TAG" ;;
  esac
}

build_target() { # TARGET
  local options=()
  say "building $(image_name "$1")"
  if [[ $1 == conda ]]; then
    build_with_micromamba "$(image_name conda)" "$ROOT/$CONDA_IMAGE_FOLDER"
  else
    [[ ! -d ${PIP_FIND_LINKS:-} ]] || options=(--build-context "wheels=$PIP_FIND_LINKS")
    build_image "$(image_name "$1")" --target "$1" ${options[@]+"${options[@]}"} "$ROOT"
  fi
}

provide_images() {
  local target loads=()
  CONDA_TAG=$(hash_image_inputs conda)
  DEPENDENCIES_TAG=$(hash_image_inputs plain)
  CODE_TAG=$(hash_image_inputs trainer)
  for target in "${IMAGES[@]}"; do
    image_exists "$(image_name "$target")" || build_target "$target"
    # The trainer shares the plain image's layers: wait for those, so that the nodes pull them once.
    [[ $target != trainer ]] || { wait_all "${loads[@]}" && loads=(); }
    load_image "$(image_name "$target")" &
    loads+=($!)
  done
  wait_all "${loads[@]}"
}

# Builds an earlier commit's operator and trainer images for the upgrade test, and prints the folder of its files.
build_release() { # COMMIT
  local target tree=$STATE/releases/$1
  [[ $1 =~ ^[0-9a-f]{7,40}$ ]] || die "'$1' is not a commit's hash"
  if [[ ! -d $tree ]]; then
    git -C "$ROOT" cat-file -e "$1^{commit}" 2>/dev/null ||
      die "this clone lacks commit $1. If it is shallow, fetch its history with 'git fetch --unshallow'"
    rm -rf "$tree.partial"
    mkdir -p "$tree.partial"
    # With a checkout's file modes, the images share the dependencies' layers with the current ones.
    git -C "$ROOT" -c tar.umask=022 archive "$1" | tar -x -C "$tree.partial"
    mv "$tree.partial" "$tree"
  fi
  CODE_TAG=$1
  for target in operator trainer; do
    image_exists "$(image_name "$target")" || ROOT=$tree build_target "$target"
    load_image "$(image_name "$target")"
  done
  echo "$tree"
}

# Installs the programs that a cluster needs, or names them.

need_debian() { # PACKAGE...
  local installed package missing=()
  command -v dpkg-query >/dev/null || die "a bare cluster needs these Debian packages, and this is not Debian: $*"
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt: ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_nginx() { # tests need only the program, so stop the server that Debian starts on port 80, now and at each boot
  ! PATH=$PATH:/usr/sbin command -v nginx >/dev/null || return 0
  need_debian nginx-light
  invoke-rc.d --quiet nginx stop
  update-rc.d nginx disable
}

# Unpacks prometheus and promtool for tests. Installing Debian's package would start a server, now and at each boot.
need_prometheus() {
  local folder
  ! { command -v prometheus && command -v promtool; } >/dev/null || return 0
  say "unpacking from apt: prometheus"
  folder=$(mktemp -d)
  (
    cd "$folder" || exit
    [[ $EUID != 0 ]] || apt-get update -qq
    unpack_debian prometheus
    [[ -e usr/bin/promtool ]] || unpack_debian promtool # a package of its own in later releases
    install -D --target-directory "$TOOLS/bin" usr/bin/{prometheus,promtool}
  )
  rm -rf "$folder"
}

unpack_debian() { # PACKAGE, into the current folder
  [[ $EUID != 0 ]] || chown _apt . # apt downloads as the user _apt
  apt-get download -qq "$1"
  dpkg-deb --extract "$1"_*.deb .
}

need_conda() { # PROGRAM:PACKAGE...
  local pair programs=() packages=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || { programs+=("${pair%%:*}") && packages+=("${pair#*:}"); }
  done
  ((${#packages[@]})) || return 0
  command -v micromamba >/dev/null ||
    die "missing: ${programs[*]}. Put them on PATH, or install micromamba, which is then used to fetch them"
  say "installing from conda-forge: ${packages[*]}"
  mkdir -p "$TOOLS/conda-meta" # micromamba would refuse to create a prefix in a folder that holds something
  touch "$TOOLS/conda-meta/history"
  micromamba install --quiet --yes --prefix "$TOOLS" --override-channels --channel conda-forge "${packages[@]}"
}

# Installs conda-forge's oldest and newest Python for the agent's tests, each with a prefix and a link among the tools.
need_pythons() {
  local name pair
  for pair in oldest:python=3.9 'newest:python>=3.15'; do
    name=conda-python-${pair%%:*}
    ! command -v "$name" >/dev/null || continue
    if ! command -v micromamba >/dev/null; then
      say "skipped $name: installing it takes micromamba"
      continue
    fi
    say "installing from conda-forge: ${pair#*:}"
    micromamba create --quiet --yes --prefix "$STATE/$name" --override-channels --channel conda-forge \
      "${pair#*:}" hypothesis numpy pytest pytest-timeout >&2
    mkdir -p "$TOOLS/bin"
    ln -sf "$STATE/$name/bin/python" "$TOOLS/bin/$name"
  done
}

# Installs Java and Hadoop's jars, which come with pyspark 2.4, in a prefix of their own, and a launcher among the tools.
need_hadoop() {
  local jars prefix=$STATE/hadoop options
  ! command -v hadoop-java >/dev/null || return 0
  if ! command -v micromamba >/dev/null; then
    say "skipped HDFS: installing it takes micromamba"
    return 0
  fi
  say "installing from conda-forge: openjdk=8 pyspark=2.4.6"
  options=(--quiet --yes --prefix "$prefix" --override-channels --channel conda-forge)
  micromamba create "${options[@]}" openjdk=8 >&2
  micromamba install "${options[@]}" --no-deps pyspark=2.4.6 >&2
  jars=$(find "$prefix" -type d -path '*/pyspark/jars' -print -quit)
  [[ -n $jars ]] || die "pyspark brought no jars into $prefix"
  mkdir -p "$TOOLS/bin"
  install /dev/stdin "$TOOLS/bin/hadoop-java" <<END
#!/bin/sh
exec "$prefix/bin/java" -cp "\$HADOOP_CONF_DIR:$jars/*" "\$@"
END
}

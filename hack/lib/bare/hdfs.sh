# HDFS in the hub. It starts on demand, because most tests do not need it.

HDFS_DAEMONS=(datanode namenode)
HDFS_ROOT=hdfs://$HUB:8020
HDFS_NODE=$ROOT/hack/lib/hdfs-node

hdfs_is_running() { [[ -e $RUN/hdfs/writable ]] && is_running namenode && is_running datanode; }

start_hdfs() {
  local daemon folder=$RUN/hdfs
  require_cluster
  command -v hadoop-java >/dev/null || die "Hadoop is not installed: run 'hack/cluster install-hdfs'"
  {
    flock 9
    if ! hdfs_is_running; then
      say "starting HDFS"
      rm -f "$folder/writable"
      [[ -d $folder/data/dfs/name ]] || in_cluster "$HDFS_NODE" format "$folder" "$HUB" 8020 &>>"$LOGS/namenode.log" ||
        die "HDFS could not be formatted; see $LOGS/namenode.log"
      for daemon in "${HDFS_DAEMONS[@]}"; do
        is_running "$daemon" || start_daemon "$daemon" "$NAME" "$HDFS_NODE" "$daemon" "$folder" 9>&-
      done
      wait_for "HDFS to be writable" seed_hdfs "$folder"
      touch "$folder/writable"
    fi
  } 9>"$RUN/hdfs.lock"
  echo "$HDFS_ROOT"
}

seed_hdfs() { # FOLDER
  local dfs=(in_cluster "$HDFS_NODE" dfs "$1")
  "${dfs[@]}" -mkdir -p /user/research && "${dfs[@]}" -chown research:research /user/research &&
    "${dfs[@]}" -put -f "$1/conf/core-site.xml" /.write-check && "${dfs[@]}" -rm /.write-check
}

# Background processes that outlive this script.

# Prints a process's id, start time and boot. The id alone is used again, also after a reboot.
identity_of() { # PID
  local stat
  read -ra stat 2>/dev/null <"/proc/$1/stat" || return 1
  [[ ${stat[2]} != Z ]] && echo "$1 ${stat[21]} $(</proc/sys/kernel/random/boot_id)"
}

daemon_pid() { # DAEMON; fails unless it runs
  local recorded
  read -r recorded 2>/dev/null <"$RUN/$1.pid" || return 1
  [[ $(identity_of "${recorded%% *}") == "$recorded" ]] && echo "${recorded%% *}"
}

is_running() { daemon_pid "$1" >/dev/null; }
has_ended() { ! identity_of "$1"; }

start_daemon() { # DAEMON NETNS [VARIABLE=VALUE...] COMMAND...
  setsid nsenter "--net=/run/netns/$2" env --ignore-environment --chdir=/ "PATH=$PATH" "HOME=$RUN" "${@:3}" \
    </dev/null &>>"$LOGS/$1.log" &
  disown
  identity_of $! >"$RUN/$1.pid" || die "$1 did not start; see $LOGS/$1.log"
}

stop_daemon() { # DAEMON
  local pid
  pid=$(daemon_pid "$1") || return 0
  kill -KILL "$pid"
  wait_for "$1 to end" has_ended "$pid"
}

# shellcheck shell=bash
# What the checks of interop/run are written with.
#
# A check is a function that fails by any failing command. It has a folder ($dir) and a $port of its
# own. There, "ours" and "theirs" collect the output of the program on each side of the link.

lab=$here/lab
logs=$here/target/logs
passed=0
failed=0
port=7000
# For any one program or condition. The guest is emulated, and its host may be busy.
patience=90
# A failure can cost that wait twice, so this bounds the run.
max_failures=5
# What runs a program on our side of the link. Until a guest is booted, that is loopback.
our_side=()
provider=iwarp

declare -A our_address=([4]=192.0.2.1 [6]=2001:db8::1)
declare -A their_address=([4]=192.0.2.2 [6]=2001:db8::2)

boot() {
  echo "booting Linux with $1"
  ! has_guest || "$lab" console >>"$logs/console" 2>&1
  our_side=("$lab" host)
  "$lab" up "$1" || abandon "the lab does not boot"
  "$lab" guest 'uname -sr; dmesg --clear' || abandon "the guest does not answer"
}

has_guest() { ((${#our_side[@]} > 0)); }

# any_wanted FUNCTION: whether the pattern picks any of the checks that a function lists.
any_wanted() (
  check() { [[ ! $1 =~ $pattern ]] || exit 0; }
  "$1"
  exit 1
)

# in_brief_on siw|rxe check ...: for a slow check that depends little on the fabric. A brief run has it on that one alone.
in_brief_on() { [[ ${brief:-} && $1 != "$fabric" ]] || "${@:2}"; }

# check NAME FUNCTION ARGS...
check() {
  [[ $1 =~ $pattern ]] || return 0
  local start=$SECONDS status
  port=$((port + 1))
  dir=$logs/$port
  mkdir "$dir"
  touch "$dir"/{ours,theirs}
  # Not the condition of an "if", where bash would ignore -e.
  (
    set -e
    trap stop_jobs EXIT
    export XDG_STATE_HOME=$dir/state-home
    "${@:2}"
  ) &>"$dir/check" </dev/null
  status=$?
  if ((status == 0)); then
    passed=$((passed + 1))
    echo "ok    $1 ($((SECONDS - start)) s)"
  else
    failed=$((failed + 1))
    echo "FAIL  $1 (status $status, $dir)"
    tail -n 25 "$dir"/{check,ours,theirs} | tr -d '\000-\010\013-\037' | cut -c-300 | sed 's/^/      /'
    ! has_guest || in_guest true >/dev/null || abandon "the guest has stopped answering"
    ((failed < max_failures)) || abandon "the remaining checks are not run after $max_failures failures"
  fi
}

stop_jobs() {
  jobs -pr | xargs -r kill 2>/dev/null || true
}

abandon() {
  echo "FAIL  $1"
  failed=$((failed + 1))
  exit 1
}

finish() {
  trap '' INT TERM HUP
  if ((passed + failed == 0)); then
    echo "FAIL  no check matches '$pattern'"
    failed=1
  fi
  if has_guest; then
    "$lab" console >>"$logs/console" 2>&1
    "$lab" down
  fi
  echo "$passed passed, $failed failed"
  exit $((failed > 0))
}

fail() {
  echo "$*"
  return 1
}

# eventually WHAT COMMAND...
eventually() {
  local deadline=$((SECONDS + patience))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "waited $patience s for $1" || return
    sleep 0.1
  done
}

# says ours|theirs REGEX
says() { grep -Eq -- "$2" "$dir/$1" || fail "'$1' lacks /$2/"; }

# exits_with STATUS COMMAND...
exits_with() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "'${*:2}' ended with status $status, not $1"
}

# with_settings "KEY=VALUE..." FUNCTION ARGS...
with_settings() {
  local setting
  for setting in $1; do export VERBENA_OPTS="${VERBENA_OPTS:-} -Dverbena.$setting"; done
  "${@:2}"
}

# Replaces this shell by "verbena ARGS..." or "peer ROLE HOST PORT", so that a job's id is the program's.
exec_ours() {
  local program=("$VERBENA_ROOT/verbena")
  export VERBENA_OPTS="-Dverbena.provider=$provider ${VERBENA_OPTS:-}"
  # shellcheck disable=SC2206
  [[ $1 == verbena ]] || program=("$JAVA_HOME/bin/java" --enable-native-access=dev.verbena.soft,dev.verbena.rdmacore ${VERBENA_OPTS:-}
    --module-path "$here/target/lib" --module dev.verbena.interop/dev.verbena.interop.Main)
  exec "${our_side[@]}" timeout --foreground -k 10 "$patience" "${program[@]}" "${@:2}" &>>"$dir/ours"
}

ours() { (exec_ours "$@"); }

theirs() { LAB_TIMEOUT=$patience "$lab" guest "$*" &>>"$dir/theirs"; }

# These two start a server, wait until it listens, and leave its job's id in $server.
our_server() {
  exec_ours "$@" &
  server=$!
  eventually "our server to listen" listens_or_ended
  says ours '^listening'
}

# Ends our server as a crash would.
kill_server() {
  kill -9 "$(pgrep -P "$server")"
  wait "$server" || true
  mv "$dir/ours" "$dir/ours.killed"
  touch "$dir/ours"
}

listens_or_ended() { grep -q '^listening' "$dir/ours" || ! kill -0 "$server" 2>/dev/null; }

their_server() {
  theirs "$@" &
  server=$!
  in_guest "until { ss -Hltn; rdma resource show cm_id | grep LISTEN; } | grep -q ':$port '; do sleep 0.1; done" ||
    fail "Linux's server does not listen"
}

in_guest() { LAB_TIMEOUT=$patience "$lab" guest "$*"; }

# socket_address HOST
socket_address() { if [[ $1 == *:* ]]; then echo "[$1]:$port"; else echo "$1:$port"; fi; }

# captured FUNCTION ARGS...: runs a check, and leaves its connection's packets in $dir/capture.pcapng.
captured() {
  local filter="tcp port $port"
  [[ $provider == iwarp ]] || filter='udp port 4791'
  "$lab" host dumpcap -q -i tap0 -B 32 -f "$filter" -w - >"$dir/capture.pcapng" 2>"$dir/dumpcap" &
  local dumpcap=$!
  eventually "the capture to start" grep -qs '^File:' "$dir/dumpcap"
  "$@"
  eventually "the end of the connection to be captured" capture_is_whole
  kill "$dumpcap"
  wait "$dumpcap"
}

capture_is_whole() { [[ -n $(decode -Y 'tcp.flags.fin == 1 || tcp.flags.reset == 1 || infiniband.mad.attributeid in {0x12, 0x16}') ]]; }

# The upper protocols are off, because their heuristics may take rping's text for their own.
decode() {
  tshark -n -r "${capture:-$dir/capture.pcapng}" -o tcp.try_heuristic_first:TRUE \
    --disable-protocol rpcordma --disable-protocol smb_direct "$@" 2>>"$dir/tshark"
}

# we_sent DISPLAY-FILTER
we_sent() { [[ -n $(decode -Y "ip.src == ${our_address[4]} && ($1)") ]] || fail "no packet of ours has $1"; }

# kernel_log_is_clean [EXPECTED-REGEX]: nothing since the last look is a warning or worse. The guest's clocks
# are excused, because they complain whenever its host is busy.
kernel_log_is_clean() {
  local excused="hrtimer: |clocksource|tsc: |TSC |sched_clock|sched: (RT|DL) |hogged CPU${1:+|$1}"
  theirs dmesg --read-clear --level=emerg,alert,crit,err,warn
  ! grep -Ev "$excused" "$dir/theirs" || fail "the kernel has complained"
}

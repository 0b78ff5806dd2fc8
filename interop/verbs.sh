# shellcheck shell=bash
# Unchanged libibverbs programs under 'verbena run', as the user nobody. harness.sh explains their vocabulary.

ucx_version=1.22
ucx=${UCX_HOME:-/var/cache/verbena-lab/ucx-$ucx_version}
run_options=()

verbs_checks() {
  local type test
  check "run: ibv_devinfo" devinfo_shows_device
  for type in rc uc ud srq; do
    check "run: ibv_${type}_pingpong, polling" run_pair '1000 iters' "ibv_${type}_pingpong" -g 0 -c
    check "run: ibv_${type}_pingpong, with events" run_pair '1000 iters' "ibv_${type}_pingpong" -g 0 -c -e
  done
  for test in {send,write,read,atomic}_{bw,lat}; do
    check "run: ib_$test" run_pair "$perftest_row" "ib_$test" -F -n 1000
  done
  check "run: rdma-core's tests in pyverbs" pyverbs_passes
  check "run: ucx_perftest" ucx_runs
}

verbs_rxe_checks() {
  local role
  for role in server client; do
    check "run on rxe: ibv_rc_pingpong, we are the $role" run_with_rxe $role '^100 iters' -g ibv_rc_pingpong -c -n 100
    check "run on rxe: ibv_uc_pingpong, we are the $role" run_with_rxe $role '^100 iters' -g ibv_uc_pingpong -c -n 100
    check "run on rxe: ib_write_bw, we are the $role" run_with_rxe $role "$perftest_row" -x ib_write_bw -F -n 100
  done
}

perftest_row='^ *[0-9]+\s+1000?\s+[0-9.]+'

# That user may be unable to read the checkout, so it gets a copy of the build, which it cannot write to.
stage_verbena() {
  [[ ! -e $staged/verbena ]] || return 0
  ensure_library
  (cd "$VERBENA_ROOT" && cp -r --parents verbena scripts cli/target/lib run/target/native "$staged")
  chmod -R a+rX,go-w "$staged"
}

# exec_run LOG PROGRAM ARGS...: replaces this shell.
exec_run() {
  cd "$staged"
  exec "${our_side[@]}" timeout --foreground -k 5 "$patience" setpriv --reuid nobody --regid nogroup --clear-groups \
    "$staged/verbena" run "${run_options[@]}" -- "${@:2}" &>>"$dir/$1"
}

under_run() { stage_verbena && (exec_run "$@"); }

# run_server PROGRAM ARGS...: starts one that listens on the TCP port $port, and leaves its job's id in $server.
run_server() {
  stage_verbena
  exec_run ours "$@" &
  server=$!
  eventually "the server to listen" has_port_or_ended
}

has_port_or_ended() { [[ $("${our_side[@]}" ss -Hltn "sport = $port") ]] || ! kill -0 "$server" 2>/dev/null; }

verbena_is_silent() { ! grep '^verbena: ' "$dir"/{ours,theirs} || fail "Verbena has complained"; }

devinfo_shows_device() {
  under_run ours ibv_devinfo -v
  says ours 'state:\s+PORT_ACTIVE'
  says ours 'link_layer:\s+Ethernet'
  says ours 'GID\[ +0\]:\s+::ffff:127\..*RoCE v2'
}

# run_pair RESULT-REGEX PROGRAM ARGS...
run_pair() {
  run_server "${@:2}" -p "$port"
  under_run theirs "${@:2}" -p "$port" 127.0.0.1
  wait "$server"
  says theirs "$1"
  ! grep 'invalid data' "$dir"/{ours,theirs} || fail "the data is wrong"
  verbena_is_silent
}

# A skip would hide a gap, so the tests that pass must be exactly those on record.
pyverbs_passes() {
  local tests=$staged/pyverbs
  mkdir -p "$tests"
  cp -r /usr/share/doc/rdma-core/tests "$tests"
  gunzip -qf "$tests"/tests/*.gz
  chmod -R a+rX "$tests"
  patience=$((3 * patience))
  under_run ours env -C "$tests/tests" PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -c "$(<"$here/pyverbs.py")" \
    tests.test_{addr,atomic,cq,cq_events,cqex,device,fork,mr,pd,qp,qpex,relaxed_ordering}
  says ours '^Ran 126 tests'
  sed -n 's/^passed tests\.//p' "$dir/ours" | LC_ALL=C sort | tee "$dir/passes" | diff "$here/pyverbs-passes.txt" -
}

ucx_runs() {
  local test
  [[ -x $ucx/bin/ucx_perftest ]] || micromamba create -q -y -p "$ucx" -c conda-forge "ucx=$ucx_version"
  export UCX_TLS=rc_verbs,ud_verbs
  for test in tag_lat ucp_am_bw ucp_put_bw ucp_get; do
    # These two end with a fence. UCX's strong one Reads with a key that it has only on mlx5, so a right device refuses it.
    [[ $test != ucp_put_bw ]] || export UCX_FENCE_MODE=weak
    run_server "$ucx/bin/ucx_perftest" -p "$port"
    under_run theirs "$ucx/bin/ucx_perftest" -p "$port" -t $test -s 65536 -n 1000 -w 100 127.0.0.1
    wait "$server"
    port=$((port + 1000))
  done
  (($(grep -c '^Final: *1000 ' "$dir/theirs") == 4)) || fail "a test has no result"
  verbena_is_silent
}

# run_with_rxe server|client RESULT-REGEX GID-OPTION PROGRAM ARGS...
run_with_rxe() {
  run_options+=(--bind "${our_address[4]}")
  if [[ $1 == server ]]; then
    run_server "${@:4}" "$3" 0 -p "$port"
    theirs "${@:4}" "$3" "$(their_gid)" -p "$port" "${our_address[4]}"
  else
    their_server "${@:4}" "$3" "$(their_gid)" -p "$port"
    under_run ours "${@:4}" "$3" 0 -p "$port" "${their_address[4]}"
  fi
  wait "$server"
  says ours "$2"
  says theirs "$2"
  ! grep 'invalid data' "$dir"/{ours,theirs} || fail "the data is wrong"
  verbena_is_silent
}

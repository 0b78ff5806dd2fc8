# shellcheck shell=bash
# Unchanged programs of libibverbs and librdmacm under 'verbena run', as the user nobody. harness.sh explains their vocabulary.

ucx_version=1.22
ucx=${UCX_HOME:-/var/cache/verbena-lab/ucx-$ucx_version}
run_options=()

# Each judge runs with the guard too. A brief run leaves some out without it.
verbs_checks() {
  local mode provider type test address
  for mode in plain guarded; do
    for provider in roce iwarp; do
      local name="run, $mode, $provider:" how=(as "$mode" "$provider")
      check "$name ibv_devinfo" "${how[@]}" devinfo_shows_device
      for address in 127.0.0.1 ::1; do check "$name rping on $address" "${how[@]}" rping_pair $address; done
      check "$name ucmatose" "${how[@]}" cm_pair 'return status 0' ucmatose -c 10 -- -s 127.0.0.1
      check "$name rdma_server and rdma_client" "${how[@]}" server_and_client
      check "$name rping and verbena ping" "${how[@]}" rping_with_verbena_ping
      for test in {send,write,read,atomic}_{bw,lat}; do
        [[ $brief && $mode == plain && $test != write_bw ]] ||
          check "$name ib_$test -R" "${how[@]}" cm_pair "$perftest_row" "ib_$test" -R -F -n 1000 -- 127.0.0.1
      done
    done
    name="run, $mode, roce:" how=(as "$mode" roce)
    check "$name rping with queue pairs of its own" "${how[@]}" rping_pair 127.0.0.1 -q
    check "$name udaddy" "${how[@]}" udaddy_pair
    [[ $brief && $mode == plain ]] || check "$name mckey" "${how[@]}" mckey_pairs
    for type in rc uc ud srq; do
      check "$name ibv_${type}_pingpong, polling" "${how[@]}" run_pair '1000 iters' "ibv_${type}_pingpong" -g 0 -c
      check "$name ibv_${type}_pingpong, with events" "${how[@]}" run_pair '1000 iters' "ibv_${type}_pingpong" -g 0 -c -e
    done
    for test in {send,write,read,atomic}_{bw,lat}; do
      check "$name ib_$test" "${how[@]}" run_pair "$perftest_row" "ib_$test" -F -n 1000
    done
    check "$name rdma-core's tests in pyverbs" "${how[@]}" pyverbs_passes
    check "$name ucx_perftest" "${how[@]}" ucx_runs
  done
  for provider in roce iwarp; do check "run, $provider: tshark decodes each process's capture" as plain $provider captures_decode; done
}

# verbs_guest_checks siw|rxe
verbs_guest_checks() {
  local role
  for role in server client; do
    check "run on $1: rping, we are the $role" rping_with_linux $role
    [[ $1 == rxe ]] || continue
    check "run on rxe: ibv_rc_pingpong, we are the $role" run_with_rxe $role '^100 iters' -g ibv_rc_pingpong -c -n 100
    check "run on rxe: ibv_uc_pingpong, we are the $role" run_with_rxe $role '^100 iters' -g ibv_uc_pingpong -c -n 100
    check "run on rxe: ib_write_bw, we are the $role" run_with_rxe $role "$perftest_row" -x ib_write_bw -F -n 100
  done
}

# as plain|guarded PROVIDER FUNCTION ARGS...
as() {
  provider=$2
  [[ $1 == plain ]] || run_options+=(--guard)
  [[ $2 == roce ]] || run_options+=(--provider "$2")
  "${@:3}"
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

# run_server PROGRAM ARGS...: starts one that listens on $port, and leaves its job's id in $server.
run_server() {
  stage_verbena
  exec_run ours "$@" &
  server=$!
  eventually "the server to listen" has_port_or_ended
}

# A RoCE device on its own address has a claim in place of a TCP port.
has_port_or_ended() {
  [[ $("${our_side[@]}" ss -Hltn "sport = $port") || $("${our_side[@]}" ss -Hax) == *@verbena-cm/*/$port/* ]] ||
    ! kill -0 "$server" 2>/dev/null
}

# verbena_is_silent [REGEX]: it says nothing but of the true bugs that the regular expression names.
verbena_is_silent() {
  ! grep -Eho '(verbena:|[0-9]Z (WARN|ERROR)) .*' "$dir"/{ours,theirs} | grep -Ev "${1:-^$}" || fail "Verbena has complained"
}

# bugs_of PROGRAM ARGS...: prints what the guard rightly reports. docs/interoperability.md explains each.
bugs_of() {
  local bugs='^$'
  [[ $1 != ib_atomic_lat ]] || bugs+='|guard, leak: '
  [[ $1 != ib_send_bw ]] || bugs+='|guard, leak: the completion queue '
  [[ $2 != -R ]] || bugs+='|guard, leak: the (event channel|rdma_cm_id) |guard, changed: .* \((4|56) bytes at '
  echo "$bugs"
}

devinfo_shows_device() {
  under_run ours ibv_devinfo -v
  says ours 'state:\s+PORT_ACTIVE'
  says ours 'link_layer:\s+Ethernet'
  if [[ $provider == roce ]]; then says ours 'GID\[ +0\]:\s+::ffff:127\..*RoCE v2'; else says ours 'transport:\s+iWARP'; fi
}

# run_pair RESULT-REGEX PROGRAM ARGS...
run_pair() {
  run_server "${@:2}" -p "$port"
  under_run theirs "${@:2}" -p "$port" 127.0.0.1
  wait "$server"
  says theirs "$1"
  ! grep 'invalid data' "$dir"/{ours,theirs} || fail "the data is wrong"
  verbena_is_silent "$(bugs_of "${@:2}")"
}

# cm_pair RESULT-REGEX PROGRAM ARGS... -- CLIENT-ARGS...
cm_pair() {
  local result=$1 both=()
  while shift && [[ $1 != -- ]]; do both+=("$1"); done
  run_server "${both[@]}" -p "$port"
  under_run theirs "${both[@]}" -p "$port" "${@:2}"
  wait "$server"
  says theirs "$result"
  verbena_is_silent "$(bugs_of "${both[@]}")"
}

# rping_pair ADDRESS [OPTION]
rping_pair() {
  run_server rping -s -V -a "$1" -p "$port" -S 4000 "${@:2}"
  under_run theirs rping -c -V -v -a "$1" -p "$port" -S 4000 -C 100 "${@:2}"
  wait "$server"
  says theirs '^ping data: rdma-ping-99: '
  verbena_is_silent
}

server_and_client() {
  run_server rdma_server -p "$port"
  under_run theirs rdma_client -p "$port"
  wait "$server"
  says ours 'rdma_server: end 0'
  says theirs 'rdma_client: end 0'
  verbena_is_silent
}

# It knows only one port.
udaddy_pair() {
  port=7174
  run_server udaddy
  under_run theirs udaddy -s 127.0.0.1
  wait "$server"
  says theirs 'data transfers complete'
  verbena_is_silent
}

# Each waits 3 s after joining, so the senders start once the receivers have joined.
mckey_pairs() {
  local group job jobs=() groups=(233.252.0.5 ff0e::db8:0:5)
  stage_verbena
  for group in "${groups[@]}"; do
    exec_run ours stdbuf -oL mckey -m "$group" &
    jobs+=($!)
  done
  eventually "the receivers to join" has_lines 2 'mckey: joined'
  for group in "${groups[@]}"; do
    exec_run theirs mckey -s -m "$group" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
  has_lines 2 'data transfers complete'
  verbena_is_silent
}

# has_lines COUNT TEXT
has_lines() { (($(grep -c "$2" "$dir/ours") == $1)); }

# A Java client calls 127.0.0.1 itself, so a RoCE server must be there.
rping_with_verbena_ping() {
  our_server verbena ping --listen "127.0.0.1:$port"
  under_run theirs rping -c -V -v -a 127.0.0.1 -p "$port" -C 10
  says theirs '^ping data: rdma-ping-9: '
  eventually "our server to see an orderly end" grep -q ' INFO  served .*: 10 pings' "$dir/ours"
  kill "$server"
  wait "$server"
  run_options+=(--bind 127.0.0.1)
  rping_server 127.0.0.1
  ours verbena ping "127.0.0.1:$port" --count 10
  wait "$server"
  verbena_is_silent
}

# rping_server ADDRESS
rping_server() {
  stage_verbena
  exec_run ours stdbuf -oL rping -s -d -V -a "$1" -p "$port" &
  server=$!
  eventually "rping to listen" grep -q '^rdma_listen' "$dir/ours"
}

# rping_with_linux server|client
rping_with_linux() {
  run_options+=(--guard --provider "$provider" --bind "${our_address[4]}")
  if [[ $1 == server ]]; then
    rping_server "${our_address[4]}"
    theirs rping -c -V -v -a "${our_address[4]}" -p "$port" -C 10
    says theirs '^ping data: rdma-ping-9: '
  else
    their_server rping -s -V -a "${their_address[4]}" -p "$port"
    under_run ours rping -c -V -v -a "${their_address[4]}" -p "$port" -C 10
    says ours '^ping data: rdma-ping-9: '
  fi
  wait "$server"
  verbena_is_silent
}

captures_decode() {
  local capture folder=$staged/captures-$port
  stage_verbena
  mkdir -m 777 "$folder"
  run_options+=(--pcap "$folder/rping.pcap")
  rping_pair 127.0.0.1
  (($(find "$folder" -name 'rping-*.pcap' | wc -l) == 2)) || fail "there is not one capture for each process"
  for capture in "$folder"/*; do
    (($(decode | grep -c 'Read Request') == 100)) || fail "$capture lacks some of the Reads"
    [[ -z $(decode -Y _ws.malformed) ]] || fail "$capture has malformed packets"
  done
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
  # Those tests make mistakes on purpose.
  ! awk '/^verbena: guard/ { is_reported = 1 } /^passed / { if (is_reported) print; is_reported = 0 } END { if (is_reported) print "exit" }' \
    "$dir/ours" | grep -Ev 'invalid|bad_flow|rereg_(addr|pd)|bind_mw' || fail "the guard has complained"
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

# shellcheck shell=bash
# The checks against Linux's software RoCE driver. harness.sh explains their vocabulary.

rxe_checks() {
  local family size settings
  provider=roce
  for family in 4 6; do
    for size in 64 $largest; do
      check "rxe: rping, we connect, IPv$family, $size bytes" rping_we_connect "$family" "$size"
      check "rxe: rping, we listen, IPv$family, $size bytes" rping_we_listen "$family" "$size"
    done
  done
  for settings in soft.sockets=nio roce.offload=false; do
    check "rxe: rping, we connect, $settings" with_settings $settings rping_we_connect 4 $largest
    check "rxe: rping, we listen, $settings" with_settings $settings rping_we_listen 4 $largest
  done
  check "rxe: rping, we connect, roce.mtu=256" with_settings roce.mtu=256 rping_we_connect 4 $largest
  check "rxe: rping, we connect, 2% loss" with_loss rping_we_connect 4 $largest
  check "rxe: rping, we listen, 2% loss" with_loss rping_we_listen 4 $largest

  check "rxe: rdma_server, we connect" rdma_server_we_connect
  check "rxe: rdma_client, we listen" rdma_client_we_listen
  check "rxe: ucmatose, we connect" ucmatose_we_connect
  check "rxe: ucmatose, we listen" ucmatose_we_listen
  for family in 4 6; do
    check "rxe: udaddy, we look up, IPv$family" udaddy_we_look_up "$family"
    check "rxe: udaddy, we answer, IPv$family" udaddy_we_answer "$family"
  done
  check "rxe: ibv_rc_pingpong, we connect" pingpong_we_connect
  check "rxe: ibv_rc_pingpong, we listen" pingpong_we_listen

  check "rxe: tshark decodes rping, we connect" tshark_decodes_roce rping_we_connect \
    ConnectRequest ReadyToUse DisconnectRequest 'Send Only' 'Read Response '{First,Middle,Last} Acknowledge
  check "rxe: tshark decodes rping, we listen" tshark_decodes_roce rping_we_listen \
    ConnectReply DisconnectReply 'Send Only' 'Read Request' 'Write '{First,Middle,Last} Acknowledge
  check "rxe: the kernel log is clean after correct traffic" kernel_log_is_clean

  check "rxe: a port where Linux does not listen is refused" refused_by_linux
  check "rxe: Linux rejects us" rejected_by_linux
  check "rxe: we reject Linux" roce_rejected_by_us
  check "rxe: Linux refuses a Read with a wrong key" linux_refuses read-with-wrong-key ACCESS_VIOLATION
  check "rxe: Linux refuses a Write with a wrong key" linux_refuses write-with-wrong-key ACCESS_VIOLATION
  check "rxe: Linux has no receive for a Send" linux_refuses send-unasked RECEIVER_NOT_READY
  check "rxe: we refuse a Read with a wrong key" we_refuse_wrong_key
  check "rxe: the kernel log holds only the mistakes that were meant" kernel_log_is_clean \
    'rxe_create_cq: returned err = -22|non-flush error status = 10'
}

# with_loss FUNCTION ARGS...: each end of the link drops 2% of the RoCE packets that it receives.
# A DREQ is spared: rping exits without waiting for its answer, so Linux would not send it again.
with_loss() {
  local table='table inet loss { chain in { type filter hook input priority 0;
    udp dport 4791 @th,64,8 0x64 @th,352,16 0x15 accept;
    udp dport 4791 numgen random mod 100 < 2 counter drop; }; }'
  trap 'stop_jobs; on_both_ends "nft delete table inet loss"' EXIT
  on_both_ends "nft '$table'"
  "$@"
  on_both_ends 'nft list table inet loss' >"$dir/losses"
  (($(grep -c 'counter packets [1-9]' "$dir/losses") == 2)) || fail "an end lost nothing: $(cat "$dir/losses")"
}

on_both_ends() {
  in_guest "$1"
  "$lab" host bash -c "$1"
}

# udaddy knows only one port.
udaddy_we_look_up() {
  port=7174
  their_server udaddy -b "${their_address[$1]}"
  ours peer udaddy-client "${their_address[$1]}" "$port"
  wait "$server"
  says theirs 'data transfers complete'
}

udaddy_we_answer() {
  port=7174
  our_server peer udaddy-server "${our_address[$1]}" "$port"
  theirs udaddy -s "${our_address[$1]}"
  wait "$server"
  says theirs 'data transfers complete'
}

# Prints the index of the guest's GID for its IPv4 address.
their_gid() { in_guest 'basename "$(grep -l :ffff:c000:0202 /sys/class/infiniband/rxe0/ports/1/gids/?)"'; }

pingpong_we_connect() {
  their_server ibv_rc_pingpong -g "$(their_gid)" -p "$port"
  ours peer pingpong-client "${their_address[4]}" "$port"
  wait "$server"
  says theirs '^1000 iters'
}

pingpong_we_listen() {
  our_server peer pingpong-server "${our_address[4]}" "$port"
  theirs ibv_rc_pingpong -g "$(their_gid)" -p "$port" "${our_address[4]}"
  wait "$server"
  says theirs '^1000 iters'
}

# tshark_decodes_roce CHECK TEXT...
# A capture sees a train before the kernel has cut it, so there are none.
tshark_decodes_roce() {
  local from_us="ip.src == ${our_address[4]}" faults
  with_settings roce.offload=false captured "$1" 4 3001
  decode -Y "$from_us" >"$dir/decoded"
  decoded_has "${@:2}"
  faults=$(decode -Y "$from_us && (_ws.malformed || !infiniband.bth)")
  [[ -z $faults ]] || fail "these packets are malformed, or are not RoCE: $faults"
}

roce_rejected_by_us() {
  our_server peer reject "${our_address[4]}" "$port"
  captured exits_with 28 theirs ucmatose -s "${our_address[4]}" -p "$port" # the reason in the REJ
  wait "$server"
  says theirs 'RDMA_CM_EVENT_REJECTED'
  we_sent 'infiniband.cm.rej.reason == 28'
}

# linux_refuses ROLE REASON
linux_refuses() {
  our_server peer "$1" "${our_address[4]}" "$port"
  theirs ucmatose -s "${our_address[4]}" -p "$port" -C 0
  exits_with 1 wait "$server"
  says ours "^$2: "
}

we_refuse_wrong_key() {
  their_server rping -s -a "${their_address[4]}" -p "$port"
  captured exits_with 1 ours peer advertise-wrong-key "${their_address[4]}" "$port"
  says ours '^ACCESS_VIOLATION: '
  we_sent 'infiniband.aeth.syndrome == 0x62'
  wait "$server" || true
  says theirs 'cq completion failed status 10' # IBV_WC_REM_ACCESS_ERR
}

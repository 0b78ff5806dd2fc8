# shellcheck shell=bash
# The checks against Linux's software iWARP driver. harness.sh explains their vocabulary.

siw_checks() {
  local family size settings
  provider=iwarp
  for family in 4 6; do
    for size in 64 $largest; do
      check "siw: rping, we connect, IPv$family, $size bytes" rping_we_connect "$family" "$size"
      check "siw: rping, we listen, IPv$family, $size bytes" rping_we_listen "$family" "$size"
    done
  done
  for settings in iwarp.crc=false soft.sockets=nio; do
    check "siw: rping, we connect, $settings" with_settings $settings rping_we_connect 4 $largest
    check "siw: rping, we listen, $settings" with_settings $settings rping_we_listen 4 $largest
  done
  # A connecting siw speaks only revision 2 and never asks for peer-to-peer mode, so these go one way.
  for settings in iwarp.rtr={write,read,none}; do
    check "siw: rping, we connect, $settings" with_settings "$settings" rping_we_connect 4 4096
  done
  # Revision 1 carries no Read depths, and rping then accepts with none. With -q it sets its own.
  check "siw: rping, we connect, iwarp.mpaRevision=1" with_settings iwarp.mpaRevision=1 rping_we_connect 4 4096 -q

  check "siw: rdma_server, we connect" rdma_server_we_connect
  check "siw: rdma_client, we listen" rdma_client_we_listen
  check "siw: ucmatose, we connect" ucmatose_we_connect
  check "siw: ucmatose, we listen" speaking_first ucmatose_we_listen

  check "siw: tshark decodes rping, we connect" tshark_decodes rping_we_connect Send 'Read Response'
  check "siw: tshark decodes rping, we listen" tshark_decodes rping_we_listen Send 'Read Request' Write
  check "siw: the kernel log is clean after correct traffic" kernel_log_is_clean

  check "siw: a port where Linux does not listen is refused" refused_by_linux
  check "siw: Linux rejects us" rejected_by_linux
  check "siw: we reject Linux" rejected_by_us
  check "siw: Linux terminates a Read with a wrong key" linux_terminates read-with-wrong-key ACCESS_VIOLATION
  check "siw: Linux terminates a Write with a wrong key" linux_terminates write-with-wrong-key ACCESS_VIOLATION
  check "siw: Linux terminates a Send with no receive" linux_terminates send-unasked RECEIVER_NOT_READY
  check "siw: we terminate a Read with a wrong key" we_terminate_wrong_key
  check "siw: we terminate a Send with no receive" we_terminate_no_receive
  check "siw: the kernel log holds only our Terminates" kernel_log_is_clean 'siw: got TERMINATE'
}

# A server that speaks first must guess when a connecting siw is ready. An emulated one can take long.
speaking_first() { with_settings iwarp.firstFrameMillis=3000 "$@"; }

# tshark_decodes CHECK OPCODE...
# The size is odd, to need padding, and takes many TCP segments. tshark expects each to start with an FPDU.
tshark_decodes() {
  local from_us="ip.src == ${our_address[4]}" opcode fpdus good faults
  captured "$1" 4 30001
  we_sent '(iwarp_mpa.req || iwarp_mpa.rep) && iwarp_mpa.rev == 2 && iwarp_mpa.crc_flag == 1'
  decode -V -Y "$from_us" >"$dir/decoded"
  for opcode in "${@:2}"; do
    (($(grep -c "OpCode: $opcode (" "$dir/decoded") >= rounds)) || fail "there are fewer than $rounds of $opcode"
  done
  fpdus=$(grep -c 'ULPDU length:' "$dir/decoded")
  good=$(grep -c 'Good CRC32' "$dir/decoded")
  ((good == fpdus)) || fail "only $good of $fpdus FPDUs have a good CRC"
  # tshark does not decode a retransmission, which a slow guest can draw.
  faults=$(decode -Y "$from_us && (_ws.malformed || (tcp.len > 0 && !iwarp_mpa && !tcp.analysis.flags))")
  [[ -z $faults ]] || fail "these packets are malformed, or are not MPA: $faults"
}

rejected_by_us() {
  our_server peer reject "${our_address[4]}" "$port"
  captured exits_with $((256 - 104)) theirs ucmatose -s "${our_address[4]}" -p "$port" # -ECONNRESET
  wait "$server"
  says theirs 'RDMA_CM_EVENT_REJECTED'
  we_sent 'iwarp_mpa.rej_flag == 1'
}

# linux_terminates ROLE REASON
linux_terminates() {
  speaking_first our_server peer "$1" "${our_address[4]}" "$port"
  theirs ucmatose -s "${our_address[4]}" -p "$port" -C 0
  exits_with 1 wait "$server"
  says ours "^$2: "
}

we_terminate_wrong_key() {
  their_server rping -s -a "${their_address[4]}" -p "$port"
  captured exits_with 1 ours peer advertise-wrong-key "${their_address[4]}" "$port"
  says ours '^ACCESS_VIOLATION: '
  we_sent 'iwarp_rdma.term_layer == 0 && iwarp_rdma.term_etype_rdma == 1 && iwarp_rdma.term_errcode_rdma == 0'
  linux_got_terminate 0 1 0
}

we_terminate_no_receive() {
  our_server peer post-no-receive "${our_address[4]}" "$port"
  captured theirs rdma_client -s "${our_address[4]}" -p "$port"
  exits_with 1 wait "$server"
  says ours '^RECEIVER_NOT_READY: '
  we_sent 'iwarp_rdma.term_layer == 1 && iwarp_rdma.term_etype_ddp == 2 && iwarp_rdma.term_errcode_ddp_untagged == 2'
  linux_got_terminate 1 2 2
}

# linux_got_terminate LAYER TYPE CODE, as in RFC 5040. On x86, siw reads the first two the other way round.
linux_got_terminate() {
  in_guest "until dmesg | grep 'got TERMINATE. layer $2, type $1, code $3'; do sleep 0.2; done" ||
    fail "Linux did not log the Terminate: $(in_guest dmesg)"
}

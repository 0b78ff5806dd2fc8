# shellcheck shell=bash
# The checks of Verbena's own captures against tshark. They run on loopback, and need neither root nor a guest.

pings=5
fpdu_payload=64704 # the most that Verbena puts in one

pcap_checks() {
  local host size
  provider=iwarp
  for host in 127.0.0.1 '[::1]'; do
    for size in 61 1000001; do
      check "--pcap of ping, $host, $size bytes, CRC" with_settings iwarp.crc=true pcap_decodes "$host" $size crc
    done
  done
  check "--pcap of ping, without CRC" pcap_decodes 127.0.0.1 1000001
  provider=roce
  check "--pcap of ping on RoCE, IPv4" roce_pcap_decodes 127.0.0.1
  check "--pcap of ping on RoCE, IPv6" roce_pcap_decodes '[::1]'
  check "--pcap of sdp on RoCE" sdp_pcap_decodes
}

# pcap_decodes HOST SIZE [crc]
pcap_decodes() {
  local capture
  capture_pings "$1" "$2"
  for capture in "$dir"/{client,server}.pcap; do
    every_packet_decodes "${3:-}"
    each_ping_has 4 Send
    each_ping_has 1 'Read Request'
    each_ping_has $((($2 + fpdu_payload - 1) / fpdu_payload)) 'Read Response' Write
  done
}

# capture_pings HOST SIZE
capture_pings() {
  command -v tshark >/dev/null || fail "tshark is missing; install it, or run 'interop/lab setup'"
  our_server verbena ping --listen "$1:0" --pcap "$dir/server.pcap"
  ours verbena ping "$(sed -n 's/^listening //p' "$dir/ours")" --count $pings --size "$2" --pcap "$dir/client.pcap"
  kill "$server"
  wait "$server"
}

# tshark warns of every MPA Request and Reply of revision 2, which it does not know.
every_packet_decodes() {
  local faults frames fpdus good
  faults=$(decode -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE -Y '_ws.malformed || tcp.analysis.flags ||
    (_ws.expert.severity >= warning && !(iwarp_mpa.req || iwarp_mpa.rep)) ||
    tcp.checksum.status != 1 || ip.checksum.status != 1 ||
    (tcp.len > 0 && !(iwarp_mpa.req || iwarp_mpa.rep || (iwarp_ddp && iwarp_rdma)))')
  [[ -z $faults ]] || fail "these packets of $capture are faulty, or are not iWARP: $faults"
  decode -O iwarp_mpa,iwarp_ddp_rdmap >"$dir/decoded"
  frames=$(grep -Ec '^ +(Request|Reply) frame header' "$dir/decoded")
  ((frames == 2)) || fail "$capture has $frames MPA frames, not a Request and a Reply"
  if [[ -n $1 ]]; then
    fpdus=$(grep -c 'ULPDU length:' "$dir/decoded")
    good=$(grep -c 'Good CRC32' "$dir/decoded")
    ((good == fpdus)) || fail "only $good of the $fpdus FPDUs of $capture have a good CRC"
  fi
}

# each_ping_has COUNT OPCODE...: at least, since connecting adds empty Writes.
each_ping_has() {
  local opcode found
  for opcode in "${@:2}"; do
    found=$(grep -c "OpCode: $opcode (" "$dir/decoded") || true
    ((found >= $1 * pings)) || fail "$capture has $found FPDUs of $opcode, and not $(($1 * pings))"
  done
}

roce_pcap_decodes() {
  local capture faults
  capture_pings "$1" 10001
  for capture in "$dir"/{client,server}.pcap; do
    faults=$(decode -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE \
      -Y '_ws.malformed || !infiniband.bth || udp.checksum.status != 1 || ip.checksum.status != 1')
    [[ -z $faults ]] || fail "these packets of $capture are faulty, or are not RoCE: $faults"
    decode >"$dir/decoded"
    decoded_has ConnectRequest ConnectReply ReadyToUse DisconnectRequest DisconnectReply 'Send Only' 'Read Request' \
      'Read Response '{First,Middle,Last} 'Write '{First,Middle,Last} Acknowledge
  done
}

# decoded_has TEXT...
decoded_has() {
  local text
  for text; do grep -q "$text" "$dir/decoded" || fail "tshark found no '$text'"; done
}

# Sends standard input, and decodes the first packet of each message. Without its second pass, tshark misses the Hello.
sdp_capture() {
  local capture=$dir/client.pcap field fields=()
  : >"$dir/ours"
  our_server verbena sdp --listen "127.0.0.1:$port" </dev/null
  "$VERBENA_ROOT/verbena" sdp --provider roce --bind 127.0.0.2 "127.0.0.1:$port" --pcap "$capture"
  wait "$server"
  tail -n +2 "$dir/ours" | cmp - "$dir/data"
  for field in bsdh.{mid,len,mseq,bufs} hh.{majv,ipv,maxadverts,localrcvsz,src_ip,dst_ip}; do fields+=(-e "infiniband_sdp.$field"); done
  decode -2 -Y 'infiniband_sdp.bsdh.len > 0 && infiniband.bth.opcode in {0, 4, 100}' -T fields -E separator=/s -e ip.src "${fields[@]}" |
    sort -u >"$dir/decoded"
}

sdp_pcap_decodes() {
  head -c 1M /dev/urandom >"$dir/data"
  # A pipe gives too little at a time for an advertisement.
  sdp_capture < <(cat "$dir/data")
  decoded_has '^127.0.0.2 0x00 92 0x00000000 16 0x02 0x04 0x01 528 .*127.0.0.2 .*127.0.0.1' '^127.0.0.1 0x01 196 0x00000000 16' '^127.0.0.'{1,2}' 0x02 16 '
  (($(awk '$1 == "127.0.0.2" && $2 == "0xff" && !seen[$4]++ {sum += $3 - 16} END {print sum}' "$dir/decoded") == 1 << 20)) ||
    fail "the Data messages do not add up to the file"
  sdp_capture <"$dir/data"
  decoded_has '^127.0.0.2 0xfe 33 0x00000001 ' '^127.0.0.1 0x0[46] '
}

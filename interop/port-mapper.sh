# shellcheck shell=bash
# The checks against iwpmd, and a siw whose ports it moves as it does an adapter's. They leave the guest so, and must be its last.

port_mapper_checks() {
  local rounds=2
  provider=iwarp
  check "iwpmd: we connect to a moved listener, IPv4" we_find_moved_listener 4
  check "iwpmd: we answer the mapper, IPv6" we_answer_mapper 6 "${our_address[6]}"
  # Unit tests cover the logic of these, so a brief run leaves them out.
  if [[ ! $brief ]]; then
    check "iwpmd: we connect to a moved listener, IPv6" we_find_moved_listener 6
    check "iwpmd: we answer the mapper, IPv4" we_answer_mapper 4 "${our_address[4]}"
    check "iwpmd: we connect past a filtered port, soft.sockets=nio" with_settings soft.sockets=nio we_pass_filtered_port
    check "iwpmd: we connect past a plain TCP service" we_pass_plain_service
    check "iwpmd: a port where Linux does not listen is refused" mapper_rejects_us
    check "iwpmd: we answer IPv4 on the IPv6 wildcard" we_answer_mapper 4 ::
    check "iwpmd: we answer IPv4 on the IPv6 wildcard, soft.sockets=nio" with_settings soft.sockets=nio we_answer_mapper 4 ::
    check "iwpmd: we answer for another process" we_answer_for_another_process
    check "iwpmd: starts after our listener on its own host" mapper_starts_after_us
  fi
  check "iwpmd: the kernel log is clean" kernel_log_is_clean
}

lab_cache=${LAB_CACHE:-/var/cache/verbena-lab}
declare -A mapper_type=([request]=00 [accept]=10 [ack]=20 [reject]=30)

start_mapper() { in_guest "$here/guest/port-mapper $lab_cache"; }

# with_mapper FUNCTION ARGS...: as 'captured', but the TCP port is not known beforehand.
with_mapper() {
  start_mapper
  "$lab" host dumpcap -q -i tap0 -B 32 -f 'udp port 3935 or (tcp and not port 2222)' -w - >"$dir/capture.pcapng" 2>"$dir/dumpcap" &
  local dumpcap=$!
  eventually "the capture to start" grep -qs '^File:' "$dir/dumpcap"
  "$@"
  eventually "the end of the connection to be captured" captured_any 'tcp.flags.fin == 1'
  kill "$dumpcap"
  wait "$dumpcap"
}

captured_any() { [[ -n $(decode -Y "$1") ]]; }

# source_is FAMILY ADDRESS: a display filter.
source_is() { if (($1 == 4)); then echo "ip.src == $2"; else echo "ipv6.src == $2"; fi; }

# mapper_message FAMILY SENDER TYPE: a display filter. The probe, which is an ack for port 0, does not match.
mapper_message() { echo "$(source_is "$1" "$2") && udp.payload[0] & 30 == ${mapper_type[$3]} && udp.payload[4:2] != 00:00"; }

# exchanged FAMILY SENDER TYPE
exchanged() { captured_any "$(mapper_message "$@")" || fail "$2 sent no $3"; }

# Starts rping, and leaves the port that it really listens on in $moved.
moved_server() {
  local listeners="ss -Hltn 'src [${their_address[$1]}]' | awk '{print \$4}'"
  in_guest "$listeners >/run/listeners"
  theirs rping -s -V -a "${their_address[$1]}" -p "$port" -S "$2" &
  server=$!
  moved=$(in_guest "until $listeners | grep -vxFf /run/listeners; do sleep 0.1; done")
  moved=${moved##*:}
  ((moved != port)) || fail "iwpmd has not moved the listener"
}

# ping_moved FAMILY SIZE
ping_moved() {
  moved_server "$@"
  ours verbena ping "$(socket_address "${their_address[$1]}")" --count "$rounds" --size "$2"
  wait "$server"
}

we_find_moved_listener() {
  local named dialled
  with_mapper ping_moved "$1" 30001
  exchanged "$1" "${our_address[$1]}" ack
  named=$(decode -Y "$(mapper_message "$1" "${our_address[$1]}" request)" -T fields -e udp.payload | cut -c5-8 | head -1)
  dialled=$(decode -Y "tcp.dstport == $moved" -T fields -e tcp.srcport | sort -u)
  ((16#$named == dialled)) || fail "we named port $((16#$named)) to the mapper, and came from $dialled"
  fpdus_fit_segments "$1"
}

# Our longest FPDU, with its length, padding and CRC, must fit the peer's MSS less TCP's timestamps. It must come
# near that too, or the check would prove nothing.
fpdus_fit_segments() {
  local mss ulpdu
  mss=$(decode -Y "$(source_is "$1" "${their_address[$1]}") && tcp.options.mss_val" -T fields -e tcp.options.mss_val | head -1)
  ulpdu=$(decode -Y "$(source_is "$1" "${our_address[$1]}")" -T fields -e iwarp_mpa.ulpdulength | tr , '\n' | sort -n | tail -1)
  local fpdu=$(((2 + ulpdu + 3) / 4 * 4 + 4))
  echo "the MSS is $mss, and our longest FPDU has $fpdu bytes"
  ((fpdu <= mss - 12 && fpdu > mss / 2))
}

we_pass_filtered_port() {
  start_mapper
  "$lab" host nft "add table inet filter$port; add chain inet filter$port out { type filter hook output priority 0; };
    add rule inet filter$port out tcp dport $port counter drop"
  ping_moved 4 64
  "$lab" host nft list table inet "filter$port" | grep 'counter packets [1-9]' || fail "the filter dropped nothing"
}

# As Linux's iSCSI target does beside iSER, this one takes the MPA request for the start of something longer.
we_pass_plain_service() {
  start_mapper
  theirs socat -u "TCP-LISTEN:$port" - &
  local service=$!
  in_guest "until ss -Hltn 'sport = $port' | grep .; do sleep 0.1; done"
  ping_moved 4 64
  wait "$service"
  says theirs 'MPA ID Req Frame'
}

mapper_rejects_us() {
  start_mapper
  refused_by_linux
  ! grep 'port mapper' "$dir/ours" || fail "the mapper's reject was not taken"
}

# ping_us FAMILY LISTEN-ADDRESS: the kernel logs it if it has waited for a mapper in vain.
ping_us() {
  our_server verbena ping --listen "$(socket_address "$2")"
  theirs "set -o pipefail; rping -c -V -v -a ${our_address[$1]} -p $port -S 30001 -C $rounds | cut -c-60"
  says theirs "^ping data: rdma-ping-$((rounds - 1)): "
  ! in_guest dmesg | grep 'iwpm.*Timeout' || fail "Linux got no answer from a mapper"
}

# we_answer_mapper FAMILY LISTEN-ADDRESS
we_answer_mapper() {
  with_mapper ping_us "$@"
  exchanged "$1" "${our_address[$1]}" accept
  exchanged "$1" "${their_address[$1]}" ack
  fpdus_fit_segments "$1"
}

we_answer_for_another_process() {
  our_server verbena ping --listen "${our_address[4]}:$((port + 1000))"
  mv "$dir/ours" "$dir/ours.first"
  touch "$dir/ours"
  with_mapper with_settings iwarp.portMapper=none ping_us 4 "${our_address[4]}"
  exchanged 4 "${our_address[4]}" reject
}

mapper_starts_after_us() {
  start_mapper
  in_guest "kill \$(ss -Hlunp 'sport = 3935' | grep -Po -m1 'pid=\\K\\d+'); while ss -Hlun 'sport = 3935' | grep .; do sleep 0.1; done"
  serve_in_guest ping ping --listen "${their_address[4]}:$port"
  trap 'theirs "kill \$(cat /run/ping.pid); cat /run/ping.log" || true' EXIT
  in_guest 'until grep -q ^listening /run/ping.log; do sleep 0.2; done'
  ! in_guest "ss -Hlunp 'sport = 3935' | grep ." || fail "we hold the port of iwpmd"
  start_mapper
}

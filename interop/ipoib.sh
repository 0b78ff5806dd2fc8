# shellcheck shell=bash
# The checks of IPoIB against the kernel's IP stack and tshark. They need root, and no guest. harness.sh explains their vocabulary.

# shellcheck source=interop/namespaces.sh
. "$here/namespaces.sh"

ipoib_checks() {
  check "ipoib: datagram mode, on an IPv4 fabric" ipoib_works datagram 192.0.2.
  check "ipoib: connected mode, on an IPv6 fabric" ipoib_works connected 2001:db8::
  check "ipoib: datagram mode, on an IPv6 fabric and NIO sockets" with_settings soft.sockets=nio ipoib_works datagram 2001:db8::
  check "ipoib: connected mode, with --peer" ipoib_works connected 192.0.2. --peer 192.0.2.1,192.0.2.2,192.0.2.3
  check "ipoib: a peer without connected mode, which then crashes" ipoib_mixed
  check "ipoib: IPv6 on a fabric of 1,500 bytes, and after a pause" ipoib_small
  check "ipoib: names a lack of the device and of the right" ipoib_obstacles
}

# ipoib_up HOST ARGS...: the interface has 10.0.0.HOST and fd00::HOST.
ipoib_up() {
  : >"$dir/host$1"
  exec_on "$1" "$VERBENA_ROOT/verbena" ipoib --provider roce --guard --address "10.0.0.$1/24" --address "fd00::$1/64" "${@:2}" &>>"$dir/host$1" &
  interfaces[$1]=$!
}

ipoib_await() {
  local host
  for host; do eventually "host $host to listen" grep -q '^listening\|^verbena: ' "$dir/host$host"; done
  ! grep '^verbena: ' "$dir"/host? || fail "an interface has complained"
}

# pings HOST ARGS...: one at a time, since ping counts a reply that is still on its way at the end as lost.
pings() {
  for _ in first second; do
    on "$1" ping -q -c 1 -W 10 -p a5 "${@:2}" | grep ' 0% packet loss' || fail "ping ${*:2} has lost a packet"
  done
}

# reaches_all GROUP SOCAT-RECEIVER SOCAT-SENDER: two hosts listen, and the first sends until both have heard.
reaches_all() {
  local host listeners=()
  for host in 2 3; do
    : >"$dir/heard$host"
    exec_on $host socat -u "$2" "$dir/heard$host" &
    listeners+=($!)
  done
  say_and_check() { echo "$1" | on 1 socat -u - "$3" && grep -q "$1" "$dir/heard2" && grep -q "$1" "$dir/heard3"; }
  eventually "$1 to be heard" say_and_check "$@"
  kill "${listeners[@]}"
  wait "${listeners[@]}" || true
}

# copies FROM TO ADDRESS
copies() {
  exec_on "$2" socat -u TCP6-LISTEN:7000,reuseaddr,ipv6only=0 "CREATE:$dir/copy" &
  on "$1" timeout "$patience" socat -u "$dir/data" "TCP:$3:7000,retry=100,interval=0.05"
  wait $!
  [[ $(sha256sum <"$dir/copy") == $(sha256sum <"$dir/data") ]] || fail "the copy to $3 differs"
  rm "$dir/copy"
}

# ipoib_works MODE FABRIC ARGS...
ipoib_works() {
  local host net mtu=4092 interfaces=() capture=$dir/host3.pcap
  [[ $1 == datagram ]] || mtu=65520
  make_hosts 3 9000
  for host in 1 2; do ipoib_up $host --mode "$1" --bind "$2$host" "${@:3}"; done
  ipoib_up 3 --mode "$1" --bind "${2}3" --pcap "$capture" "${@:3}"
  ipoib_await 1 2 3
  on 1 ip link show ib0 | grep "mtu $mtu "
  for net in 10.0.0. fd00::; do
    pings 1 ${net}2
    pings 3 ${net}1
    pings 2 -M "do" -s $((mtu - 48)) ${net}3
    pings 1 -s 65500 ${net}2
  done
  reaches_all broadcast UDP4-RECV:7001 UDP4-DATAGRAM:10.0.0.255:7001,broadcast
  reaches_all ipv4-group UDP4-RECV:7002,ip-add-membership=239.1.2.3:ib0 UDP4-DATAGRAM:239.1.2.3:7002,ip-multicast-if=10.0.0.1
  reaches_all ipv6-group 'UDP6-RECV:7003,ipv6-join-group=[ff05::7]:ib0' 'UDP6-DATAGRAM:[ff05::7]:7003,so-bindtodevice=ib0'
  head -c 30M /dev/urandom >"$dir/data"
  copies 1 2 10.0.0.2
  copies 2 1 '[fd00::1]'
  rm "$dir/data"
  kill "${interfaces[@]}"
  for host in 1 2 3; do wait "${interfaces[host]}"; done
  exits_with 1 on 1 ip link show ib0
  ! grep -E '^verbena: |malformed' "$dir"/host? || fail "an interface has complained"
  [[ $1 == datagram ]] || grep -q packets_sent_connected "$dir/host1" || fail "no packet went over a connection"
  ipoib_decodes
}

ipoib_decodes() {
  local filter
  for filter in 'arp.hw.type == 32 && arp.hw.size == 20 && arp.opcode == '{1,2} 'icmpv6.opt.length == 3 && icmpv6.checksum.status == 1 && icmpv6.type == '{135,136} \
    'icmp.type == 8' 'icmpv6.type == 129'; do
    [[ -n $(decode -Y "infiniband.rwh.etype && $filter") ]] || fail "tshark found no $filter"
  done
  [[ -z $(decode -Y '_ws.malformed && infiniband.bth.opcode in {4, 100}') ]] || fail "tshark finds a frame malformed"
}

ipoib_mixed() {
  local interfaces=()
  make_hosts 2 9000
  ipoib_up 1 --mode connected
  ipoib_up 2
  ipoib_await 1 2
  pings 1 -M dont -s 30000 10.0.0.2
  on 1 ping -c 1 -w 10 -M "do" -s 30000 10.0.0.2 | grep 'mtu = 4092' || [[ ${PIPESTATUS[1]} == 0 ]]
  on 1 ping -c 1 -w 10 -s 30000 fd00::2 | grep 'mtu=4092' || [[ ${PIPESTATUS[1]} == 0 ]]
  pings 1 -s 30000 fd00::2
  kill -9 "${interfaces[2]}"
  wait "${interfaces[2]}" || true
  ipoib_up 2 --mode connected
  ipoib_await 2
  on 1 ping -c 1 -i 0.2 -w 10 10.0.0.2
  on 1 ip link delete ib0
  exits_with 1 wait "${interfaces[1]}"
  grep '^verbena: the interface ib0 is gone' "$dir/host1"
}

ipoib_small() {
  local interfaces=()
  make_hosts 2 1500
  ipoib_up 1
  ipoib_up 2 --mode connected
  ipoib_await 1 2
  pings 1 -s 1232 fd00::2
  pings 2 -s 1200 -L ff02::1%ib0
  on 2 ping -c 1 -w 10 -s 5000 fd00::1 | grep 'mtu=1280' || [[ ${PIPESTATUS[1]} == 0 ]]
  pings 1 -s 5000 fd00::2
  on 1 ip link set ib0 down
  on 1 ip link set ib0 up
  has_its_address() { on 1 ip address show ib0 | grep -q fd00::1/64; }
  eventually "the address to be back" has_its_address
  pings 2 fd00::1
}

ipoib_obstacles() {
  local command=("$VERBENA_ROOT/verbena" ipoib --provider roce --bind 127.0.0.1 --address 10.0.0.1/24)
  exits_with 1 unshare --net setpriv --bounding-set -net_admin "${command[@]}" &>>"$dir/ours"
  says ours '^verbena: .*needs CAP_NET_ADMIN; run as root'
  # shellcheck disable=SC2016
  exits_with 1 unshare --net --mount sh -c 'mount -t tmpfs none /dev/net && exec "$@"' - "${command[@]}" &>>"$dir/ours"
  says ours '^verbena: there is no /dev/net/tun; run .modprobe tun'
}

# shellcheck shell=bash
# The software devices on the kernel's own links, routers and ICMP. They need root, and no guest. harness.sh explains their vocabulary.

# shellcheck source=interop/namespaces.sh
. "$here/namespaces.sh"

path_checks() {
  local sockets
  for sockets in linux nio; do
    check "paths: roce through a switch that drops jumbo frames, $sockets sockets" with_settings soft.sockets=$sockets roce_through_narrow_switch
    check "paths: roce through a router whose far link narrows, $sockets sockets" with_settings soft.sockets=$sockets roce_through_narrowing_router 4
  done
  check "paths: roce through a router whose far link narrows, IPv6" roce_through_narrowing_router 6
  check "paths: iwarp between hosts delivers no damaged byte" iwarp_catches_corruption
  [[ $brief ]] || check "paths: a cut link and a stopped process, each for 60 s, end nothing" outlasts_a_minute
}

# verbena_on HOST LOG ARGS...: replaces this shell, so that a job's id is the program's.
verbena_on() { exec_on "$1" "$VERBENA_ROOT/verbena" "${@:3}" &>>"$dir/$2"; }

# server_on HOST LOG ARGS...
server_on() {
  verbena_on "$@" &
  server=$!
  eventually "$2 to listen" grep -qs '^listening' "$dir/$2"
}

# bytes_sent HOST INTERFACE
bytes_sent() { on "$1" awk -v name="$2:" '$1 == name { print $10 }' /proc/net/dev; }

# has_sent HOST INTERFACE BYTES
has_sent() { (($(bytes_sent "$1" "$2") >= $3)); }

roce_through_narrow_switch() {
  make_hosts 2 9000
  on 0 ip link set port2 mtu 1500
  server_on 2 theirs ping --provider roce --listen 192.0.2.2
  (verbena_on 1 ours ping --provider roce 192.0.2.2 --size 256k --count 3)
}

# The hosts 1 and 2 have jumbo frames, and the routers 3 and 4 lie between them.
roce_through_narrowing_router() {
  local host link=0 client prefix=198.51.100. bits=30 family=()
  [[ $1 == 4 ]] || prefix=2001:db8:1:: bits=124 family=(nodad)
  for host in 1 2 3 4; do
    new_namespace $host
    on $host sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0
    on $host ip link set lo up
  done
  # The links have the addresses 1 and 2, 33 and 34, and 65 and 66.
  join_hosts() {
    on "$1" ip link add "to$2" mtu 9000 up type veth peer name "to$1" mtu 9000 netns "${namespaces[$2]}"
    on "$2" ip link set "to$1" up
    on "$1" ip address add "$prefix$((16 * link + 1))/$bits" dev "to$2" "${family[@]}"
    on "$2" ip address add "$prefix$((16 * link + 2))/$bits" dev "to$1" "${family[@]}"
    link=$((link + 2))
  }
  join_hosts 1 3
  join_hosts 3 4
  join_hosts 4 2
  on 1 ip route add default via "${prefix}2"
  on 3 ip route add default via "${prefix}34"
  on 4 ip route add default via "${prefix}33"
  on 2 ip route add default via "${prefix}65"
  server_on 2 theirs ping --provider roce --listen "${prefix}66"
  verbena_on 1 ours ping --provider roce "${prefix}66" --size 256k --count 600 &
  client=$!
  eventually "the pings to flow" has_sent 1 to3 1000000
  kill -STOP $client
  on 3 ip link set to4 mtu 1400
  on 4 ip link set to3 mtu 1400
  kill -CONT $client
  wait $client
  (($(on 1 nstat -az IpFragOKs Ip6FragOKs | awk '/Frag/ { sum += $2 } END { print sum }') > 0)) ||
    fail "the connection ended before its path narrowed"
  # A new connection finds the narrow path by itself.
  (verbena_on 1 ours ping --provider roce "${prefix}66" --size 256k --count 3)
}

iwarp_catches_corruption() {
  make_hosts 2 1500
  server_on 2 theirs perf --listen 192.0.2.2
  exits_with 1 eval '(verbena_on 1 ours perf write --connect 192.0.2.2 --verify --faults corrupt=0.1%,seed=1)'
  says ours 'wrong CRC'
}

# Side by side, for each provider: the host 3 is cut off, and the server on the host 2 is stopped.
outlasts_a_minute() {
  local provider host clients=() stopped=() client
  make_hosts 3 1500
  trap 'jobs -p | xargs -r kill -CONT 2>/dev/null || true; stop_jobs' EXIT
  on 1 ip address add 192.0.2.11/24 dev eth0
  for provider in iwarp roce; do
    for host in 2 3; do
      server_on $host "$provider$host" ping --provider $provider --listen 192.0.2.$host
      ((host == 3)) || stopped+=("$server")
      verbena_on 1 "to-$provider$host" ping --provider $provider --bind 192.0.2.$((host == 2 ? 1 : 11)) 192.0.2.$host --count 50000 &
      clients+=($!)
      eventually "the pings to flow" has_sent 1 eth0 $(($(bytes_sent 1 eth0) + 100000))
      kill -STOP $!
    done
  done
  kill -STOP "${stopped[@]}"
  on 0 ip link set port3 nomaster
  kill -CONT "${clients[@]}"
  sleep 60
  kill -0 "${clients[@]}"
  on 0 ip link set port3 master switch
  kill -CONT "${stopped[@]}"
  for client in "${clients[@]}"; do wait "$client"; done
}

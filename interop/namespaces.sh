# shellcheck shell=bash
# Hosts on one bridge, each in a network namespace that lasts as long as this shell's jobs. The host N has 192.0.2.N and 2001:db8::N.

declare -a namespaces

new_namespace() {
  unshare --net sleep infinity &
  namespaces[$1]=$!
  until [[ $(readlink "/proc/$!/ns/net") != "$(readlink /proc/self/ns/net)" ]]; do sleep 0.01; done
}

# on HOST COMMAND...
on() { (exec_on "$@"); }

# The same for a job, whose id is then the command's.
exec_on() { exec nsenter --net --target "${namespaces[$1]}" "${@:2}"; }

# make_hosts COUNT MTU
make_hosts() {
  local host
  new_namespace 0
  on 0 ip link add switch up type bridge mcast_snooping 0
  for ((host = 1; host <= $1; host++)); do
    new_namespace $host
    on 0 ip link add "port$host" mtu "$2" master switch up type veth peer name eth0 mtu "$2" netns "${namespaces[host]}"
    on $host ip -batch - <<END
link set lo up
link set eth0 up
address add 192.0.2.$host/24 dev eth0
address add 2001:db8::$host/64 dev eth0 nodad
END
  done
}

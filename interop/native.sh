# shellcheck shell=bash
# The checks of the native provider, which runs in the guest on the real libraries. harness.sh explains their vocabulary.

abi_checks() { check "native: gcc agrees with each size, offset and constant" abi_matches_headers; }

# native_checks siw|rxe. The last deletes the device.
native_checks() {
  check "native on $1: pings our software device" native_pings_us
  check "native on $1: pings rping" native_pings_rping
  in_brief_on rxe check "native on $1: serves our software device, and rping" native_serves
  check "native on $1: sdp with our software device" native_sdp
  if [[ $1 == rxe ]]; then
    check "native on rxe: look-ups, datagrams and multicast" native_datagrams
    check "native on rxe: ipoib with our software device" native_ipoib
    check "native on rxe: names a lack of permission, of a link and of locked memory" native_obstacles
    check "native on rxe: the tests of what drivers do differently, as bnxt_re" driver_differences bnxt_re
    if [[ ! $brief ]]; then
      check "native on rxe: the tests of what drivers do differently, as mlx5, efa and itself" driver_differences mlx5 efa rxe
      check "native on rxe: Linux mounts our NFS server, as bnxt_re" imitated_nfs bnxt_re
    fi
  else
    check "native on siw: finds a new neighbour that answers at once, or late" native_neighbours
    check "native on siw: the tests of what drivers do differently, as irdma" driver_differences irdma
    if [[ ! $brief ]]; then
      check "native on siw: the tests of what drivers do differently, as cxgb4 and itself" driver_differences cxgb4 siw
      check "native on siw: Linux mounts our NFS server, as irdma" imitated_nfs irdma
    fi
  fi
  in_brief_on rxe check "native on $1: 100 device cycles, and closes under calls, leave nothing" device_cycle
  check "native on $1: deleting the link gives an error" link_deleted
}

abi_matches_headers() {
  "$JAVA_HOME/bin/javac" -cp "$here/target/lib/*" -d "$dir" \
    "$VERBENA_ROOT/providers/rdma-core/src/test/java/dev/verbena/rdmacore/ffi/AbiAssertions.java"
  "$JAVA_HOME/bin/java" -cp "$dir:$here/target/lib/*" dev.verbena.rdmacore.ffi.AbiAssertions >"$dir/abi.c"
  (($(grep -c _Static_assert "$dir/abi.c") > 400)) || fail "there are too few assertions"
  gcc-12 -fsyntax-only "$dir/abi.c"
}

# native cli|interop ARGS...: prints the guest's command. An emulated JVM is slow, and its better compiler never pays.
native() {
  local log=
  [[ $1 != cli ]] || log=:$VERBENA_ROOT/cli/src/test/resources
  echo "$JAVA_HOME/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData" \
    "--enable-native-access=ALL-UNNAMED -Dverbena.provider=native -cp '$VERBENA_ROOT/$1/target/lib/*$log'" \
    "dev.verbena.$1.Main ${*:2}"
}

native_pings_us() {
  our_server verbena ping --listen "$(socket_address "${our_address[4]}")"
  theirs "$(native cli ping "${our_address[4]}:$port" --guard --count "$rounds" --size "$largest")"
  eventually "our server to see an orderly end" grep -Eq " (INFO  served|WARN  dropped) " "$dir/ours"
  says ours " INFO  served .*: $rounds pings"
  ! grep 'guard, ' "$dir/theirs" || fail "the guard has complained"
}

native_pings_rping() {
  their_server rping -s -V -a "${their_address[4]}" -p "$port" -S "$largest"
  theirs "$(native cli ping "${their_address[4]}:$port" --count "$rounds" --size "$largest")"
  wait "$server"
}

native_serves() {
  in_guest "$(native cli ping --listen "${their_address[4]}:$port") &>/run/server.log & echo \$! >/run/server.pid"
  trap 'stop_jobs; theirs "kill \$(cat /run/server.pid); cat /run/server.log"' EXIT
  in_guest 'until grep -q ^listening /run/server.log; do sleep 0.2; done'
  ours verbena ping "${their_address[4]}:$port" --count "$rounds" --size "$largest"
  theirs rping -c -V -a "${their_address[4]}" -p "$port" -S "$largest" -C "$rounds"
  in_guest "until [ \$(grep -c ' INFO  served .*: $rounds pings' /run/server.log) = 2 ]; do sleep 0.2; done"
}

# The guest has no route for IPv4 groups, and must not need one.
native_datagrams() {
  our_server peer udaddy-server "${our_address[4]}" "$port"
  theirs "$(native interop datagram-tour "${our_address[4]}" "$port")"
  wait "$server"
  says theirs 'device rxe0 of provider native reaches'
  says theirs '^exchanged datagrams through rxe0$'
  says theirs '^asked: who$'
  says theirs '^answered: me$'
  says theirs '^REJECTED: .*"not you"'
  says theirs '^REFUSED: '
  says theirs '^heard 233.252.0.1$'
  says theirs '^heard ff0e::db8:0:1$'
}

# The user owns the device files, so that one JVM can take its own access away.
native_obstacles() {
  trap 'in_guest "chown -R root /dev/infiniband; rdma link delete down0; ip link delete unplugged"' EXIT
  in_guest 'ip link add unplugged type veth && ip addr add 203.0.113.1/24 dev unplugged &&
    rdma link add down0 type rxe netdev unplugged && chown -R nobody /dev/infiniband'
  # That user may be unable to read the build.
  theirs "mkdir -p /run/plain/interop/target && cp -rL '$here/target/lib' /run/plain/interop/target &&
    chmod -R a+rX /run/plain && cd / && ulimit -l 1024 &&
    setpriv --reuid nobody --regid nogroup --clear-groups $(VERBENA_ROOT=/run/plain native interop obstacles 203.0.113.1 0)"
  says theirs '^locked memory: OUT_OF_RESOURCES: .* 786432 bytes.* may lock 1048576 bytes.* has locked [1-9].* ulimit -l'
  says theirs '^port by name: DEVICE_UNAVAILABLE: the port of down0 is down; bring its link up'
  says theirs '^port by address: DEVICE_UNAVAILABLE: the port of down0 is down; bring its link up'
  local file
  for file in /dev/infiniband{/uverbs0,/rdma_cm,}; do
    says theirs "^$file: DEVICE_UNAVAILABLE: .*no permission on $file; give this user"
  done
}

# On a veth pair, ARP is answered before the kernel starts to wait for it. A refusal shows that the peer was reached.
native_neighbours() {
  trap 'stop_jobs; in_guest "rdma link delete beside0; ip link delete beside; ip netns delete neighbour"' EXIT
  in_guest 'ip netns add neighbour && ip link add beside type veth peer name wire netns neighbour &&
    ip addr add 203.0.113.1/24 dev beside && ip -n neighbour addr add 203.0.113.2/24 dev wire &&
    ip link set beside up && ip -n neighbour link set wire up && rdma link add beside0 type siw netdev beside &&
    echo 1 >/proc/sys/net/ipv4/neigh/beside/mcast_solicit'
  exits_with 1 theirs "$(native cli ping 203.0.113.2:1 --bind 203.0.113.1)"
  says theirs '203.0.113.2.*nothing listens there'

  in_guest "grep -qm1 '203.0.113.3 .*FAILED' <(exec timeout $patience ip monitor neigh) &&
    ip -n neighbour addr add 203.0.113.3/24 dev wire; kill \$!" &
  exits_with 1 theirs "$(native cli ping 203.0.113.3:1 --bind 203.0.113.1)"
  says theirs '203.0.113.3.*nothing listens there'
}

# driver_differences DRIVER...: each is the guest's own, or a profile of the shim.
driver_differences() {
  local driver
  if [[ ! -e $logs/guest-tests-built ]]; then
    run_maven -q -Dquick -DskipTests -Pguest -pl providers/rdma-core,protocols/sdp -am package
    "$here/shim/build"
    touch "$logs/guest-tests-built"
  fi
  # On rxe the tests add a second device, which the later checks must not find.
  [[ $fabric != rxe ]] || trap 'in_guest "rdma link delete rxe1; ip link delete near; ip netns delete relay"' EXIT
  patience=$((3 * patience))
  for driver; do theirs "$here/guest/native" "$driver" "$JAVA_HOME/bin/java" ^DriverDifferences; done
}

# imitated_nfs PROFILE. The client and the server share the guest. Linux asks for each chunk to be invalidated by its reply.
imitated_nfs() {
  local shim=$here/target/libverbena-shim.so
  "$here/shim/build"
  patience=$((2 * patience))
  in_guest "mkdir /mnt/$port{,-export}; export VERBENA_SHIM_PROFILE=$1 \
    JAVA_TOOL_OPTIONS='-Dverbena.native.verbsLibrary=$shim -Dverbena.native.cmLibrary=$shim'
    $(native cli nfs serve "/mnt/$port-export" --listen "${their_address[4]}:$port" --tcp-port 0 --mount-port 0 \
      --allow "${their_address[4]}" --no-root-squash --state "/run/$port-state") &>/run/server.log & echo \$! >/run/server.pid"
  trap 'theirs "umount -q -f -l /mnt/$port; kill \$(cat /run/server.pid); cat /run/server.log"' EXIT
  in_guest 'until grep -q ^listening /run/server.log; do sleep 0.2; done; grep -q libverbena-shim /proc/$(cat /run/server.pid)/maps'
  head -c 2000003 /dev/urandom >"$dir/data"
  theirs "mount -t nfs -o vers=4.1,rdma,port=$port,soft,retry=0 ${their_address[4]}:/ /mnt/$port &&
    dd if='$dir/data' of=/mnt/$port/data bs=1M oflag=direct && cmp '$dir/data' /mnt/$port-export/data &&
    dd if=/mnt/$port/data bs=1M iflag=direct | cmp - '$dir/data' && grep ' /mnt/$port ' /proc/mounts && umount /mnt/$port"
  says theirs 'proto=rdma'
  ! in_guest "grep -E 'dropped |refused |failed' /run/server.log" || fail "our server has complained"
}

device_cycle() {
  in_guest 'dmesg --clear'
  patience=$((3 * patience))
  theirs "$(native interop device-cycle "${their_address[4]}" 0)"
  [[ $(<"$dir/theirs") == '100 rounds done' ]] || fail "something is left, or was logged"
  : >"$dir/theirs"
  kernel_log_is_clean
}

link_deleted() {
  exits_with 1 theirs "$(native interop device-removal "${their_address[4]}" 0)"
  says theirs '^the device failed'
  says theirs '^it has closed'
  in_guest 'while rdma link | grep -q .; do sleep 0.2; done' || fail 'the link stays'
  says theirs '^(DEVICE_ERROR|CONNECTION_LOST|DISCONNECTED): '
}

# On rxe the Hello fits no private data that librdmacm offers, and goes as the first message.
native_sdp() {
  head -c 1M /dev/urandom >"$dir/data"
  our_server verbena sdp --listen "${our_address[4]}:$port" --allow "${their_address[4]}"
  theirs "$(native cli sdp "${our_address[4]}:$port" --guard) <'$dir/data'"
  wait "$server"
  tail -n +2 "$dir/ours" | cmp - "$dir/data"
  ! grep 'guard, ' "$dir/theirs" || fail "the guard has complained"
}

native_ipoib() {
  in_guest "modprobe tun; $(native cli ipoib --guard --mode connected --bind "${their_address[4]}" --address 10.0.0.2/24) &>/run/ipoib.log & echo \$! >/run/ipoib.pid"
  trap 'stop_jobs; theirs "kill \$(cat /run/ipoib.pid); while ip link show ib0; do sleep 0.2; done; cat /run/ipoib.log"' EXIT
  our_server verbena ipoib --mode connected --bind "${our_address[4]}" --address 10.0.0.1/24
  in_guest 'until grep -q ^listening /run/ipoib.log; do sleep 0.2; done'
  "$lab" host ping -c 3 -i 0.2 -w "$patience" 10.0.0.2
  "$lab" host ping -c 3 -i 0.5 -w "$patience" -M do -s 60000 10.0.0.2
}

# shellcheck shell=bash
# The checks of the native provider, which runs in the guest on the real libraries. harness.sh explains their vocabulary.

abi_checks() { check "native: gcc agrees with each size, offset and constant" abi_matches_headers; }

# native_checks siw|rxe. The last deletes the device.
native_checks() {
  check "native on $1: pings our software device" native_pings_us
  check "native on $1: pings rping" native_pings_rping
  check "native on $1: serves our software device, and rping" native_serves
  check "native on $1: 100 device cycles leave nothing" device_cycle
  check "native on $1: deleting the link gives an error" link_deleted
}

abi_matches_headers() {
  "$JAVA_HOME/bin/java" -cp "$here/target/lib/*" dev.verbena.rdmacore.AbiAssertions >"$dir/abi.c"
  (($(grep -c _Static_assert "$dir/abi.c") > 400)) || fail "there are too few assertions"
  gcc-12 -fsyntax-only "$dir/abi.c"
}

# native cli|interop ARGS...: prints the guest's command. An emulated JVM is slow, and its better compiler never pays.
native() {
  echo "$JAVA_HOME/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData" \
    "--enable-native-access=ALL-UNNAMED -Dverbena.provider=native -cp '$VERBENA_ROOT/$1/target/lib/*'" \
    "dev.verbena.$1.Main ${*:2}"
}

native_pings_us() {
  our_server verbena ping --listen "$(socket_address "${our_address[4]}")"
  theirs "$(native cli ping "${our_address[4]}:$port" --guard --count "$rounds" --size "$largest")"
  eventually "our server to see an orderly end" grep -Eq "^(served|.*dropped) " "$dir/ours"
  says ours "^served .*: $rounds pings"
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
  in_guest "until [ \$(grep -c '^served .*: $rounds pings' /run/server.log) = 2 ]; do sleep 0.2; done"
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

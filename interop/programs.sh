# shellcheck shell=bash
# The checks with rdma-core's programs that are the same on every fabric.

rounds=10
largest=65535 # that rping takes

# rping_we_connect FAMILY SIZE [RPING-OPTION]
rping_we_connect() {
  their_server rping -s -V -a "${their_address[$1]}" -p "$port" -S "$2" "${@:3}"
  ours verbena ping "$(socket_address "${their_address[$1]}")" --count $rounds --size "$2"
  wait "$server"
}

rping_we_listen() {
  our_server verbena ping --listen "$(socket_address "${our_address[$1]}")"
  # rping can end with status 0 when its peer leaves early, so the rounds that it verified are counted.
  theirs "set -o pipefail; rping -c -V -v -a ${our_address[$1]} -p $port -S $2 -C $rounds | cut -c-60"
  says theirs "^ping data: rdma-ping-$((rounds - 1)): "
  eventually "our server to see an orderly end" grep -Eq " (INFO  served|WARN  dropped) " "$dir/ours"
  says ours " INFO  served .*: $rounds pings"
}

rdma_server_we_connect() {
  their_server rdma_server -s "${their_address[4]}" -p "$port"
  ours peer rdma-client "${their_address[4]}" "$port"
  wait "$server"
  says theirs 'rdma_server: end 0'
}

rdma_client_we_listen() {
  our_server peer rdma-server "${our_address[4]}" "$port"
  theirs rdma_client -s "${our_address[4]}" -p "$port"
  wait "$server"
  says theirs 'rdma_client: end 0'
}

ucmatose_we_connect() {
  their_server ucmatose -b "${their_address[4]}" -p "$port"
  ours peer ucmatose-client "${their_address[4]}" "$port"
  wait "$server"
  says theirs 'data transfers complete'
}

ucmatose_we_listen() {
  our_server peer ucmatose-server "${our_address[4]}" "$port"
  theirs ucmatose -s "${our_address[4]}" -p "$port"
  wait "$server"
  says theirs 'data transfers complete'
}

refused_by_linux() {
  exits_with 1 ours peer rdma-client "${their_address[4]}" "$port"
  says ours '^REFUSED: '
}

# ucmatose rejects a request when it cannot make queues that deep.
rejected_by_linux() {
  their_server ucmatose -b "${their_address[4]}" -p "$port" -C 100000000
  exits_with 1 ours peer ucmatose-client "${their_address[4]}" "$port"
  says ours '^REJECTED: '
}

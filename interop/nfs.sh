# shellcheck shell=bash
# The checks of NFS against Linux's client and server. harness.sh explains their vocabulary.

# nfs_checks siw|rxe
nfs_checks() {
  local provider=iwarp
  [[ $1 == siw ]] || provider=roce
  in_brief_on siw check "nfs3 on $1: Linux copies a tree, links, renames and runs fio" nfs_workload 3
  in_brief_on rxe check "nfs3 on $1: F2, Linux mounts us 20 times" nfs_mounts 3
  in_brief_on rxe check "nfs3 on $1: our server is killed under Linux's writes" nfs_killed 3
  check "nfs3 on $1: tshark decodes the exchange" nfs_decodes 3
  in_brief_on rxe check "nfs3 on $1: F2, we mount Linux 20 times, and write and read" nfs_we_mount
  in_brief_on rxe check "nfs4 on $1: Linux copies a tree, links, renames and runs fio" nfs_workload 4
  in_brief_on siw check "nfs4 on $1: our server is killed under Linux's writes" nfs_killed 4
  in_brief_on siw check "nfs4 on $1: one of two clients gets a lock, and a dead one's is freed" nfs_lock_contended
  in_brief_on siw check "nfs4 on $1: a lock is reclaimed after a kill" nfs_lock_reclaimed
  in_brief_on siw check "nfs3 on $1: ACLs decide, are inherited, and can be set" nfs_acls 3
  in_brief_on rxe check "nfs4 on $1: ACLs decide and are inherited" nfs_acls 4
  in_brief_on rxe check "nfs4 on $1: an open file outlives its name" nfs_open_file_replaced
  check "nfs4 on $1: tshark decodes the exchange" nfs_decodes 4
  if [[ $1 == siw ]]; then
    check "nfs3 on siw: a server without root, on a disk that fills" nfs_unprivileged 3
  else
    check "nfs3 on rxe: our server on the native provider" nfs_native
  fi
  # A client that connects into the blackhole route of nfs_lock_contended gets EINVAL, which is 22.
  check "nfs on $1: the kernel log is clean" kernel_log_is_clean \
    'NFSD: |lost 1 locks|non-flush error status = 12|check lease failed .* with error 22'
}

nfs_serve() {
  mkdir -p "$dir/export"
  our_server verbena nfs serve "$dir/export" --listen "${our_address[4]}" --allow "${their_address[4]}" --no-root-squash \
    --state "$dir/state" "$@"
}

# mount_command VERSION: the one that our server has printed.
mount_command() {
  local options='vers=3,.*'
  (($1 == 3)) || options=rdma
  echo "mkdir -p /mnt/$port && $(grep "^mount -t nfs -o $options ${our_address[4]}:/ /mnt$" "$dir/ours")/$port"
}

# nfs_mount VERSION [OPTIONS]. A mount that is left behind would go on calling the next check's server.
nfs_mount() {
  trap 'in_guest "umount -q -a -f -l -t nfs,nfs4"; stop_jobs' EXIT
  theirs "$(mount_command "$1") ${2:+-o $2} && grep ' /mnt/$port ' /proc/mounts"
  says theirs "vers=$1.*rsize=1048576,wsize=1048576.*proto=rdma"
}

nfs_unmount() {
  theirs umount "/mnt/$port"
  kill "$server"
  wait "$server"
  ! grep -E 'guard, |dropped |refused |failed' "$dir/ours" || fail "our server has complained"
}

nfs_workload() {
  local tree=$VERBENA_ROOT/protocols/nfs/src/main
  patience=$((3 * patience))
  nfs_serve --guard
  nfs_mount "$1"
  theirs "$here/guest/nfs-workload" "/mnt/$port" "$tree"
  nfs_unmount
  diff -r "$tree" "$dir/export/tree"
  [[ $(ls -A "$dir/export") == tree ]] || fail "something is left in the export"
}

nfs_mounts() {
  patience=$((2 * patience))
  nfs_serve
  echo hello >"$dir/export/file"
  theirs "for round in {1..20}; do $(mount_command "$1") && cat /mnt/$port/file && umount /mnt/$port || exit; done"
  (($(grep -c ^hello "$dir/theirs") == 20)) || fail "not every mount showed the file"
}

# One writer waits for each block to be on disk. The other leaves its blocks uncommitted.
nfs_killed() {
  nfs_serve
  # RoCE has no reset, so Linux may notice only when its call times out, which by default takes a minute.
  nfs_mount "$1" timeo=50
  head -c 12M /dev/urandom >"$dir/data"
  theirs "dd if='$dir/data' of=/mnt/$port/stable bs=32k oflag=sync & dd if='$dir/data' of=/mnt/$port/lazy bs=64k oflag=direct conv=fsync && wait \$!" &
  local writers=$!
  eventually "the writes to begin" test -s "$dir/export/stable" -a -s "$dir/export/lazy"
  kill_server
  ! cmp -s "$dir/data" "$dir/export/stable" || fail "the writes were over before the kill"
  nfs_serve
  wait "$writers"
  cmp "$dir/data" "$dir/export/stable"
  cmp "$dir/data" "$dir/export/lazy"
  nfs_unmount
}

# The server's own capture has one FPDU in each packet, which tshark needs. On iWARP, tshark 4.0 does not
# put a Write chunk back into its reply, and so takes that for cut short.
nfs_decodes() {
  local faults malformed=_ws.malformed
  nfs_serve --pcap "$dir/capture.pcap"
  head -c 70001 /dev/urandom >"$dir/export/file"
  touch "$dir/export/name-"{1..60}
  nfs_mount "$1"
  theirs "cd /mnt/$port && cp file copy && ls -l | wc -l"
  nfs_unmount
  tshark -2 -n -r "$dir/capture.pcap" -o tcp.try_heuristic_first:TRUE -Y 'rpcordma || nfs' -V >"$dir/decoded" 2>"$dir/tshark"
  decoded_has 'RPC over RDMA' 'Message Type: RDMA_MSG' 'Message Type: RDMA_NOMSG' 'Read list (count: [1-9]' 'Write list (count: 1' 'Name: name-60'
  if (($1 == 3)); then
    decoded_has 'READ Reply.* Len: 70001' 'WRITE Call.* Len: 70001' 'WRITE Reply.* Len: 70001'
  else
    decoded_has 'Opcode: CREATE_SESSION' 'Opcode: OPEN' 'Read length: 70001' 'Write length: 70001' 'Opcode: DESTROY_CLIENTID'
  fi
  [[ $provider != iwarp ]] || malformed+=' && !(rpcordma.writes_count > 0)'
  faults=$(tshark -2 -n -r "$dir/capture.pcap" -o tcp.try_heuristic_first:TRUE -Y "ip.src == ${our_address[4]} && $malformed" 2>>"$dir/tshark")
  [[ -z $faults ]] || fail "these packets are malformed: $faults"
}

# The judge is this machine's kernel, which makes the same files in a directory beside.
nfs_acls() {
  local as='setpriv --clear-groups --regid 3000 --reuid' name
  local make='umask 0; : >file; mkdir folder; set -C; : >exclusive'
  mkdir -p "$dir"/{export/made,judge}
  echo text >"$dir/export/plan"
  chown 2000:3000 "$dir/export/plan"
  setfacl --set u::rw,u:2001:rw,u:2003:-,g::r,m::rw,o::- "$dir/export/plan"
  setfacl -d --set u::rwx,u:2001:rwx,g::rx,m::rwx,o::- "$dir"/{export/made,judge}
  nfs_serve
  nfs_mount "$1"
  theirs "cd /mnt/$port && $as 2001 sh -c 'echo more >>plan' && $as 2002 cat plan && ! $as 2002 sh -c ': >>plan' && ! $as 2003 cat plan"
  # Only with NFSACL does Linux know to leave the umask out.
  (($1 == 4)) || make=${make/umask 0/umask 077}
  theirs "cd /mnt/$port/made && ($make)"
  (cd "$dir/judge" && bash -c "$make")
  for name in file folder exclusive; do diff <(getfacl -pnc "$dir/judge/$name") <(getfacl -pnc "$dir/export/made/$name"); done
  if (($1 == 3)); then
    theirs "cd /mnt/$port && setfacl -m $(printf 'g:%d:r,' {5000..5399})u:2003:r plan && $as 2003 cat plan"
    theirs umount "/mnt/$port"
    nfs_mount 3
    diff <(in_guest "getfacl -pnc /mnt/$port/plan") <(getfacl -pnc "$dir/export/plan")
  fi
  nfs_unmount
}

nfs_open_file_replaced() {
  nfs_serve
  echo old >"$dir/export/data"
  echo new >"$dir/export/next"
  nfs_mount 4
  mount_second_client
  theirs "exec 3</mnt/$port/data && mv /mnt/$port-2/{next,data} && grep -x old <&3"
  theirs umount "/mnt/$port-2"
  nfs_unmount
}

# Under another host name, and on TCP, Linux counts as a second client.
mount_second_client() {
  theirs "mkdir /mnt/$port-2 && unshare --uts sh -c 'hostname second && mount -t nfs ${our_address[4]}:/ /mnt/$port-2'"
}

# hold_lock MOUNT: until "let_go". The holder's job is $holder.
hold_lock() {
  theirs "mkfifo /run/$port && $here/guest/fcntl-lock $1/locked /run/$port >/run/$port.out" &
  holder=$!
  in_guest "until grep -qs ^locked /run/$port.out; do sleep 0.1; done"
}

let_go() { theirs "echo >/run/$port"; }

try_lock() { theirs "$here/guest/fcntl-lock $1/locked"; }

nfs_lock_contended() {
  local cut='ipproto tcp dport 2049 blackhole'
  nfs_serve --lease 8
  nfs_mount 4
  mount_second_client
  hold_lock "/mnt/$port-2"
  exits_with 3 try_lock "/mnt/$port"
  theirs ip rule add "$cut"
  eventually "the dead client's lock to be freed" try_lock "/mnt/$port"
  theirs ip rule del "$cut"
  says ours "the lease of 'Linux NFSv4.1 second' has ended"
  let_go
  # The holder must learn that its lock is gone.
  exits_with 5 wait "$holder"
  theirs umount "/mnt/$port-2"
  nfs_unmount
}

nfs_lock_reclaimed() {
  nfs_serve
  nfs_mount 4 timeo=50
  hold_lock "/mnt/$port"
  kill_server
  nfs_serve
  theirs "ls /mnt/$port && touch /mnt/$port/new"
  mount_second_client
  exits_with 3 try_lock "/mnt/$port-2"
  let_go
  wait "$holder"
  [[ $(<"$dir/export/locked") == $'before\nafter' ]] || fail "the file holds: $(<"$dir/export/locked")"
  try_lock "/mnt/$port-2"
  theirs umount "/mnt/$port-2"
  nfs_unmount
}

nfs_we_mount() {
  local url=nfs://${their_address[4]}/mnt/linux
  theirs "$here/guest/nfs-server"
  head -c 5000003 /dev/urandom >"$dir/data"
  ours verbena nfs put --guard "$url/" "$dir/data"
  theirs "cmp '$dir/data' /mnt/linux/data && touch /mnt/linux/name-{1..500}"
  ours verbena nfs get --guard "$url/data" "$dir/copy"
  cmp "$dir/data" "$dir/copy"
  ours verbena nfs ls "$url"
  (($(grep -c ' name-' "$dir/ours") == 500)) || fail "the listing is not whole"
  ours peer nfs-tour "${their_address[4]}" 20049
  says ours '^20 mounts done$'
  ! grep 'guard, ' "$dir/ours" || fail "the guard has complained"
  theirs rpc.nfsd 0
}

# The server's user may be unable to read the build, so all that it needs is in a mount of its own.
nfs_unprivileged() {
  "$lab" host timeout --foreground "$patience" bash -ec 'mount -t tmpfs -o mode=755 plain /dev/shm && cp -rL "$1" /dev/shm/lib && chmod -R a+rX /dev/shm
    mkdir /dev/shm/export && mount -t tmpfs -o size=2M,uid=65534,mode=777 small /dev/shm/export && cd /
    exec setpriv --reuid 65534 --regid 65534 --clear-groups "${@:2}"' - "$VERBENA_ROOT/cli/target/lib" \
    "$JAVA_HOME/bin/java" --enable-native-access=ALL-UNNAMED -cp '/dev/shm/lib/*' dev.verbena.cli.Main \
    nfs serve /dev/shm/export --state /dev/shm/export/.state --listen "${our_address[4]}" --allow "${their_address[4]}" &>>"$dir/ours" &
  server=$!
  eventually "our server to listen" listens_or_ended
  nfs_mount "$1"
  theirs "cd /mnt/$port && echo x >squashed && stat -c '%n %u' squashed && ! dd if=/dev/zero of=large bs=1M count=3 conv=fsync"
  says theirs '^squashed 65534$'
  says theirs 'No space left on device'
  nfs_unmount
}

nfs_native() {
  local url=nfs://${their_address[4]}:$port
  in_guest "mkdir /mnt/native; $(native cli nfs serve /mnt/native --listen "${their_address[4]}:$port" --tcp-port 0 --mount-port 20148 \
    --allow "${our_address[4]}" --no-root-squash) &>/run/server.log & echo \$! >/run/server.pid"
  trap 'theirs "kill \$(cat /run/server.pid); cat /run/server.log"' EXIT
  in_guest 'until grep -q ^listening /run/server.log; do sleep 0.2; done'
  head -c 2000003 /dev/urandom >"$dir/data"
  ours verbena nfs put --mount-port 20148 "$url/" "$dir/data"
  ours verbena nfs get --mount-port 20148 "$url/data" "$dir/copy"
  cmp "$dir/data" "$dir/copy"
}

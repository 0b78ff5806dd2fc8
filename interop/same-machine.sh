# shellcheck shell=bash
# The checks in which our servers run in the guest, with their default settings, and its kernel is their local peer.
# harness.sh explains their vocabulary.

same_machine_checks() {
  check "local peers on siw: the kernel mounts and logs in, and another user is refused" kernel_keeps_its_word
  check "local peers on siw: the kernel log is clean" kernel_log_is_clean 'Login/Text in progress|Power-on or device reset occurred'
}

# serve_in_guest NAME ARGS...
serve_in_guest() {
  local command
  command=$(native cli "${@:2}")
  in_guest "XDG_STATE_HOME=/run/state ${command/provider=native/provider=iwarp} &>/run/$1.log & echo \$! >/run/$1.pid"
}

kernel_keeps_its_word() {
  local host=${their_address[4]} owner='setpriv --reuid 1500 --regid 1500 --clear-groups' options
  patience=$((3 * patience))
  theirs "mkdir -p /mnt/local/{export/inner,mount} && cd /mnt/local && mount -t tmpfs inner export/inner && touch export/inner/hidden &&
    echo secret >export/own && chown 1500 export/own && head -c 1M /dev/urandom >disk && chmod 600 export/own disk"
  serve_in_guest nfs nfs serve /mnt/local/export --listen "$host:$port" --tcp-port 2149 --mount-port 20148
  serve_in_guest iser iser serve /mnt/local/disk --iqn $iqn --listen "$host:3261"
  trap 'theirs "umount -q -f -l /mnt/local/mount; iscsiadm -m node --logout; kill \$(cat /run/{nfs,iser}.pid); cat /run/{nfs,iser}.log" || true' EXIT
  in_guest 'until grep -q ^listening /run/nfs.log && grep -q ^listening /run/iser.log; do sleep 0.2; done'
  for options in "rdma,port=$port" vers=3,proto=tcp,port=2149,mountport=20148,mountproto=tcp,nolock; do
    theirs "cd /mnt/local && mount -t nfs -o $options $host:/ mount && $owner grep -x secret mount/own &&
      ls -l mount | grep '^d.* inner$' && test -z \"\$(ls -A mount/inner)\" && umount mount"
  done
  for options in default iser; do
    theirs "$here/guest/iscsi-initiator && iscsiadm -m discovery -t sendtargets -I $options -p $host:3261 --login &&
      $(iser_disk 0) && cmp \$disk /mnt/local/disk && iscsiadm -m node --logout"
  done
  theirs "iscsi-readcapacity16 iscsi://$host:3261/$iqn/0 && ! $owner iscsi-readcapacity16 iscsi://$host:3261/$iqn/0"
}

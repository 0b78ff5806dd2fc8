# shellcheck shell=bash
# The checks of iSER against open-iscsi, Linux's target and libiscsi. harness.sh explains their vocabulary.

iqn=iqn.2026-01.test:verbena

libiscsi_checks() {
  local provider=iwarp
  check "iscsi: libiscsi's tests pass, on blocks of 512" libiscsi_passes 512
  check "iscsi: libiscsi's tests pass, on blocks of 4096" libiscsi_passes 4096
}

# iser_checks siw|rxe
iser_checks() {
  # Linux hands a login response to iscsid before it frees the task, so the next request can find that busy, whatever the target does.
  local provider=iwarp expected='Login/Text in progress'
  # Linux warns of the unit attention by which a target says that it has started.
  expected+='|Power-on or device reset occurred'
  [[ $1 == siw ]] || provider=roce
  check "iser on $1: Linux logs in, makes a file system and runs fio" iser_workload
  in_brief_on siw check "iser on $1: CHAP both ways, on iSER and on TCP" iser_chap
  [[ $1 != siw ]] || check "iscsi: Linux reads and writes with header and data digests" iscsi_digests
  if [[ $1 == rxe ]]; then
    check "iser on rxe: we read and write Linux's target" iser_we_log_in
    check "iser on rxe: our target on the native provider" iser_native
  fi
  check "iser on $1: the kernel log is clean" kernel_log_is_clean "$expected"
  in_brief_on siw check "iser on $1: our target is killed under Linux's writes" iser_killed
  # While the target is dead, Linux's posts find no connection and its connects are refused.
  in_brief_on siw check "iser on $1: the kernel log holds only that loss" \
    kernel_log_is_clean "$expected|"'ping timeout of|non-flush error status = 12|iser: .*-(107|111)\b'
}

# Each suite has a process of its own, because one that is skipped leaves libiscsi 1.19 changing later commands.
libiscsi_passes() {
  local suite url=iscsi://127.0.0.1:$port/$iqn
  truncate -s 600M "$dir/disk"
  # The server must outlast all the suites together.
  patience=$((5 * patience)) our_server verbena iser serve "$dir/disk" --iqn $iqn --block-size "$1" --listen "127.0.0.1:$port"
  # We lack EXTENDED COPY, and its tests fail before they find that out. GetLBAStatus.UnmapSingle asks for one block and expects another.
  for suite in $(iscsi-test-cu --list | grep -E '^ALL\.\w+$' | grep -Ev 'ExtendedCopy|GetLBAStatus|MultipathIO') \
    ALL.GetLBAStatus.{Simple,BeyondEol} ALL.MultipathIO.{Simple,Reset,CompareAndWrite,CompareAndWriteAsync}; do
    local second=()
    [[ $suite != *MultipathIO* ]] || second=("$url/0")
    timeout "$patience" iscsi-test-cu --dataloss --fail --test "$suite" "$url/0" "${second[@]}" &>>"$dir/theirs" || fail "$suite has failed"
  done
  rm "$dir/disk"
  # CUnit counts a test that skips itself as passed. What follows "passed" on a line is from the suite's clean-up.
  awk '/^Suite:/ {suite = $2} /^  Test:/ {test = suite "." $2; verdict = "passed"}
    test && /(^|\.\.\.)passed/ {print verdict, test; test = ""} /\[SKIPPED\]/ {verdict = "skipped"}' "$dir/theirs" >"$dir/verdicts"
  cut -d' ' -f1 "$dir/verdicts" | sort | uniq -c
  (($(grep -c ^passed "$dir/verdicts") >= 130)) || fail "too few tests have run"
}

iser_serve() {
  [[ -e $dir/disk ]] || truncate -s 96M "$dir/disk"
  our_server verbena iser serve "$dir/disk" "$@" --iqn $iqn --listen "${our_address[4]}" --allow "${their_address[4]}"
}

# iser_log_in [SETTING=VALUE]...: by the command that our server has printed.
iser_log_in() {
  trap 'in_guest "iscsiadm -m node --logout; true" &>/dev/null; stop_jobs' EXIT
  theirs "$here/guest/iscsi-initiator" "$@"
  theirs "$(grep ^iscsiadm "$dir/ours") && $(iser_disk 0) && iscsiadm -m session"
  says theirs "^iser: .* $iqn"
}

# iser_disk LUN: prints a command that waits for it, and sets $disk.
iser_disk() { echo "until disk=\$(ls /sys/class/scsi_disk/*:$1/device/block 2>/dev/null) && disk=/dev/\$disk && test -b \$disk; do sleep 0.1; done"; }

iser_log_out() {
  theirs iscsiadm -m node --logout
  kill "$server"
  wait "$server"
  ! grep -E 'guard, |dropped |failed' "$dir/ours" || fail "our target has complained"
}

iser_workload() {
  patience=$((3 * patience))
  truncate -s 3T "$dir/large"
  iser_serve "$dir/large" --guard
  iser_log_in
  theirs "$(iser_disk 1) && large=\$disk && $(iser_disk 0) && $here/guest/iser-workload \$disk \$large $VERBENA_ROOT/protocols/iser/src/main"
  iser_log_out
  e2fsck -fn "$dir/disk"
  [[ $(tail -c 4096 "$dir/large" | head -c 7) == the-end ]] || fail "the last block of 3 TiB is wrong"
  rm "$dir/large"
}

iser_chap() {
  local settings=() part
  printf '%s\n' NAME=guest SECRET=secret-of-the-guest TARGET_NAME=verbena TARGET_SECRET=secret-of-the-target >"$dir/chap"
  for part in discovery.sendtargets node.session; do
    settings+=("$part".auth.{authmethod=CHAP,username=guest,password=secret-of-the-guest,username_in=verbena,password_in=secret-of-the-target})
  done
  head -c 1M /dev/urandom >"$dir/disk"
  iser_serve --chap "$dir/chap"
  iser_log_in "${settings[@]}"
  theirs "$(iser_disk 0) && cmp \$disk '$dir/disk' && iscsiadm -m node --logout"
  theirs "iscsiadm -m node -o delete && iscsiadm -m discovery -t sendtargets -p ${our_address[4]} --login && $(iser_disk 0) && cmp \$disk '$dir/disk'"
  says ours 'Z INFO  logged in .*\(tcp\)'
  theirs "$here/guest/iscsi-initiator" "${settings[@]/of-the-guest/of-a-stranger}"
  exits_with 24 theirs iscsiadm -m discovery -t sendtargets -I iser -p "${our_address[4]}"
  says ours 'refused .*CHAP name or secret is wrong'
  theirs iscsiadm -m session --logout
}

iscsi_digests() {
  head -c 1M /dev/urandom >"$dir/data"
  iser_serve
  trap 'in_guest "iscsiadm -m node --logout; true" &>/dev/null; stop_jobs' EXIT
  theirs "$here/guest/iscsi-initiator" "node.conn[0].iscsi."{Header,Data}Digest=CRC32C
  theirs "iscsiadm -m discovery -t sendtargets -p ${our_address[4]} --login && $(iser_disk 0) &&
    grep -x 1 /sys/class/iscsi_connection/*/header_digest && grep -x 1 /sys/class/iscsi_connection/*/data_digest &&
    dd if='$dir/data' of=\$disk bs=128k oflag=direct && dd if=\$disk bs=128k count=8 iflag=direct | cmp - '$dir/data'"
  iser_log_out
  cmp -n 1M "$dir/data" "$dir/disk"
}

iser_killed() {
  iser_serve
  iser_log_in
  head -c 4M /dev/urandom >"$dir/data"
  theirs "$(iser_disk 0) && dd if='$dir/data' of=\$disk bs=32k oflag=direct,sync" &
  local writer=$!
  eventually "the writes to begin" cmp -s -n 65536 "$dir/data" "$dir/disk"
  kill_server
  ! cmp -s -n 4M "$dir/data" "$dir/disk" || fail "the writes were over before the kill"
  iser_serve
  wait "$writer"
  cmp -n 4M "$dir/data" "$dir/disk"
  iser_log_out
}

iser_we_log_in() {
  local url=iser://${their_address[4]}/iqn.2026-01.test:linux/0 transport
  theirs "$here/guest/iser-target"
  ours verbena iser list "iser://${their_address[4]}"
  says ours '^iqn.2026-01.test:linux +0 +8388608 +512 '
  for transport in --guard --tcp; do
    head -c 5000003 /dev/urandom >"$dir/data$transport"
    ours verbena iser put $transport "$url" "$dir/data$transport"
    theirs cmp -n 5000003 "$dir/data$transport" /mnt/linux.img
    ours verbena iser get $transport "$url" "$dir/copy$transport"
    theirs cmp "$dir/copy$transport" /mnt/linux.img
  done
  theirs "$here/guest/iser-target" digests
  ours verbena iser put --tcp "$url" "$dir/data--guard"
  ours verbena iser get --tcp "$url" "$dir/copy"
  cmp -n 5000003 "$dir/data--guard" "$dir/copy"
  theirs "$here/guest/iser-target" chap
  VERBENA_CHAP_NAME=verbena VERBENA_CHAP_SECRET=secret-of-verbena VERBENA_CHAP_TARGET_NAME=linux \
    VERBENA_CHAP_TARGET_SECRET=secret-of-linux ours verbena iser list "$url"
  ! grep 'guard, ' "$dir/ours" || fail "the guard has complained"
}

iser_native() {
  local url=iser://${their_address[4]}:$port/$iqn/0
  in_guest "truncate -s 2M /mnt/native.img; $(native cli iser serve /mnt/native.img --iqn $iqn --listen "${their_address[4]}:$port" \
    --allow "${our_address[4]}") &>/run/target.log & echo \$! >/run/target.pid"
  trap 'theirs "kill \$(cat /run/target.pid); cat /run/target.log"' EXIT
  in_guest 'until grep -q ^listening /run/target.log; do sleep 0.2; done'
  head -c 2M /dev/urandom >"$dir/data"
  ours verbena iser put "$url" "$dir/data"
  ours verbena iser get "$url" "$dir/copy"
  cmp "$dir/data" "$dir/copy"
}

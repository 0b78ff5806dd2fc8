# shellcheck shell=bash
# Unchanged programs under the agent, in network namespaces that have no route out. They need root, and no guest.
# harness.sh explains their vocabulary, and the programs are in the folder "engines".

# shellcheck source=interop/namespaces.sh
. "$here/namespaces.sh"

engine_checks() {
  local suite='.*'
  [[ ! $brief ]] || suite='Socket(Echo|FileRegion|HalfClosed|Rst|ShutdownOutputByPeer)Test'
  check "agent: curl and moved clients get a file from a moved server" moved_server_serves_all
  check "agent: moved clients get a file from a plain server" plain_server_serves_moved
  check "agent: a moved client gets a file when the mapper is behind a firewall" mapper_is_dropped
  check "agent: a host gets no file by SDP when the server's own port is behind a firewall" own_port_is_dropped
  check "agent: grpc with default builders" grpc_is_moved
  check "agent: netty-testsuite in shared memory" netty_suite shared_memory "$suite"
  check "agent: netty-testsuite on SDP" netty_suite sdp "$suite" -Dverbena.shm=false
  check "agent: kafka with a producer on SDP, and a plain consumer" kafka_keeps_records sdp 2
  [[ $brief ]] || check "agent: kafka with a producer in shared memory, and a plain consumer" kafka_keeps_records shared_memory 1
  check "agent: spark on iwarp shuffles, and outlives an executor" spark_shuffles iwarp
  [[ $brief ]] || check "agent: spark on roce shuffles, and outlives an executor" spark_shuffles roce
}

# use_engine NAME HOSTS: builds the programs, makes the hosts, and sets $agent to the options that move a JVM.
use_engine() {
  engine=$1
  "$here/engines/build" "$engine"
  trap kill_jobs EXIT
  make_hosts "$2" 1500
  # shellcheck disable=SC2206
  agent=("-javaagent:$(echo "$VERBENA_ROOT"/cli/target/lib/verbena-sdp-*.jar)" '-Dverbena.sdp.rules=bind * *; connect * *' ${VERBENA_OPTS:-})
  # A JVM looks its own name up, and no name server can be reached.
  printf '%s\n' "127.0.0.1 localhost $HOSTNAME" '::1 localhost' >"$dir/hosts"
  jvm=("-Djdk.net.hosts.file=$dir/hosts" "-Djava.io.tmpdir=$dir")
  cd "$dir"
}

# The hosts' links end with the jobs, so a JVM that ended in order would wait in vain to deliver its data.
# "timeout" has made each JVM's job a process group, which holds Spark's executors too.
kill_jobs() {
  local job
  for job in $(jobs -pr); do kill -9 -- "-$job" || kill -9 "$job" || true; done 2>/dev/null
  wait 2>/dev/null
}

# exec_java HOST LOG OPTIONS... CLASS ARGS...: replaces this shell. A server on these hosts has the address 192.0.2.1.
exec_java() {
  exec_on "$1" timeout -k 10 $((4 * patience)) "$JAVA_HOME/bin/java" -cp "$here/engines/$engine/target/lib/*" "${jvm[@]}" \
    -Dhost=192.0.2.1 -Dport="$port" "${@:3}" &>>"$dir/$2"
}

java_on() { (exec_java "$@"); }

# java_server OPTIONS... CLASS ARGS...: starts it on the host 1 with the log "ours", and leaves its job's id in $server.
java_server() {
  exec_java 1 ours "$@" &
  server=$!
  eventually "the server to listen" listens_or_ended
  says ours '^listening'
}

# figure LOG NAME: prints a number from the last report in a log. A counter that is not there is 0.
figure() { grep '^{' "$dir/$1" | tail -n 1 | grep -oP "\"$2\":\K\d+" || echo 0; }

# expect LOG NAME OPERATOR NUMBER
expect() { (($(figure "$1" "$2") $3 $4)) || fail "'$1' reports $2 = $(figure "$1" "$2"), which is not $3 $4"; }

# went_by shared_memory|sdp|tcp LOG: every connection that was moved took that path.
went_by() {
  local moved=$(($(figure "$2" connections_made) + $(figure "$2" connections_accepted)))
  if [[ $1 == tcp ]]; then
    expect "$2" connections_made == 0
    expect "$2" connections_left_on_tcp '>' 0
  else
    expect "$2" bytes_sent '>' 0
    expect "$2" bytes_received '>' 0
    [[ $1 == shared_memory ]] || moved=0
    expect "$2" connections_in_shared_memory == $moved
    expect "$2" malformed == 0
  fi
}

serve_file() {
  mkdir "$dir/site"
  head -c 4M /dev/urandom >"$dir/site/file"
  java_server "$@" dev.verbena.engines.sockets.Web serve "$dir/site"
}

# gets_file HOST PATH
gets_file() {
  rm -f copy
  java_on "$1" theirs "${agent[@]}" dev.verbena.engines.sockets.Web get file copy
  cmp site/file copy
  went_by "$2" theirs
}

curl_gets_file() { on "$1" curl --noproxy '*' -fsS --max-time "$patience" "http://192.0.2.1:$port/file" | cmp - site/file; }

moved_server_serves_all() {
  use_engine sockets 2
  serve_file "${agent[@]}"
  curl_gets_file 1
  curl_gets_file 2
  gets_file 1 shared_memory
  gets_file 2 sdp
}

plain_server_serves_moved() {
  use_engine sockets 2
  serve_file
  gets_file 1 tcp
  gets_file 2 tcp
}

# The server is moved, but its host drops the question without a word, as a firewall would.
mapper_is_dropped() {
  use_engine sockets 2
  on 1 ip -batch - <<END
rule add priority 2 table local
rule add priority 1 iif eth0 ipproto tcp dport 61000-65534 blackhole
rule delete priority 0
END
  serve_file "${agent[@]}"
  gets_file 2 tcp
  grep -q "nothing answers on its mapper's port" "$dir/theirs" || fail "the client did not find the mapper silent"
}

# Neither a moved client, nor one that dials SDP's port itself, gets round a rule for the server's own port.
own_port_is_dropped() {
  local sdp_port
  use_engine sockets 2
  on 1 ip -batch - <<END
rule add priority 2 table local
rule add priority 1 iif eth0 ipproto tcp dport $port blackhole
rule delete priority 0
END
  serve_file "${agent[@]}"
  on 2 sh -c 'echo 1 >/proc/sys/net/ipv4/tcp_syn_retries'
  ! java_on 2 theirs "${agent[@]}" dev.verbena.engines.sockets.Web get file copy || fail "the client got the file"
  says theirs 'its port has not confirmed'
  sdp_port=$(grep -oP 'SDP on iwarp \(port \K\d+' ours)
  ! (verbena_on 2 theirs ping "192.0.2.1:$sdp_port" --count 1) || fail "SDP's port took a connection"
  says theirs 'does not admit this peer'
}

# kernel_count HOST NAME
kernel_count() { on "$1" nstat -asz "$2" | awk 'NR > 1 { print $2 }'; }

grpc_is_moved() {
  local host paths=([1]=shared_memory [2]=sdp)
  use_engine grpc 2
  java_server "${agent[@]}" dev.verbena.engines.grpc.GrpcEcho server
  for host in 1 2; do
    java_on $host theirs "${agent[@]}" dev.verbena.engines.grpc.GrpcEcho client
    went_by "${paths[host]}" theirs
    expect theirs steady '>' 0
    expect theirs connections_left_on_tcp == 0
  done
}

# netty_suite PATH CLASSES OPTIONS...
netty_suite() {
  use_engine netty 1
  java_on 1 ours "${agent[@]}" "${@:3}" dev.verbena.engines.netty.NettySuite "$2"
  expect ours passed '>' 0
  expect ours connections_left_on_tcp == 0
  went_by "$1" ours
}

# kafka_keeps_records PATH PRODUCER-HOST
kafka_keeps_records() {
  local records=50000 bytes=1000
  use_engine kafka 3
  java_server "${agent[@]}" dev.verbena.engines.kafka.Broker broker
  java_on "$2" theirs "${agent[@]}" -Dbytes=$bytes dev.verbena.engines.kafka.Clients produce $records
  went_by "$1" theirs
  expect theirs connections_left_on_tcp == 0
  expect theirs bytes_sent '>' $((records * bytes))
  java_on 3 theirs -Dbytes=$bytes dev.verbena.engines.kafka.Clients check $records
  expect theirs records == $records
  kill "$server"
  wait "$server" || true
  expect ours bytes_received '>' $((records * bytes))
  # What the consumer read is not among the moved bytes.
  expect ours bytes_sent '<' $((records * bytes / 10))
  rm -r broker
}

# The master and the driver are on the host 1, and a worker with one executor on each of the hosts 2 and 3.
# Spark's daemons are not moved, so the driver and the executors reach them by TCP.
spark_shuffles() {
  local host workers=() driver mebibytes=32 master=spark://192.0.2.1:7077 daemon=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
  use_engine spark 3
  export SPARK_HOME=$here/engines/spark/target/home SPARK_SCALA_VERSION=2.13 JAVA_HOME
  # Executors inherit this from their workers.
  export JAVA_TOOL_OPTIONS="${jvm[*]@Q}"
  java_on 1 options dev.verbena.engines.spark.ModuleOptions
  # shellcheck disable=SC2207
  jvm=($(grep -- ^- options))
  [[ $1 == iwarp ]] || agent+=(-Dverbena.provider=roce)
  SPARK_LOCAL_IP=192.0.2.1 exec_java 1 master "${daemon[@]}" org.apache.spark.deploy.master.Master --host 192.0.2.1 &
  eventually "the master to listen" listens_on 1 7077
  for host in 2 3; do
    SPARK_LOCAL_IP=192.0.2.$host JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS $(roce_address "$1" $host)" exec_java $host theirs "${daemon[@]}" \
      org.apache.spark.deploy.worker.Worker --host 192.0.2.$host --cores 1 --memory 1g --work-dir "$dir/worker$host" $master &
    workers[host]=$!
  done
  # shellcheck disable=SC2046
  SPARK_LOCAL_IP=192.0.2.1 exec_java 1 ours "${agent[@]}" $(roce_address "$1" 1) -Dspark.master=$master -Dspark.ui.enabled=false \
    -Dspark.executor.extraJavaOptions="${agent[*]@Q}" dev.verbena.engines.spark.Driver check $mebibytes "$dir" &
  driver=$!
  eventually "the second shuffle to be read" exists_or_ended reducing $driver
  went_by sdp ours
  expect ours fetched_bytes '>=' $((mebibytes << 19))
  expect ours bytes_received '>' "$(figure ours fetched_bytes)"
  # By the kernel's own count, RoCE has left next to nothing for TCP.
  [[ $1 == iwarp ]] || (($(kernel_count 2 TcpOutSegs) + $(kernel_count 3 TcpOutSegs) < 1000)) || fail "the executors sent by TCP"
  # Spark's retries would hide a fault.
  ! grep -A 3 ' ERROR ' ours worker*/*/*/stdout || fail "Spark has logged an error"
  kill -9 "$(pgrep -P "$(pgrep -P "${workers[3]}")")"
  touch killed
  wait $driver
  says ours 'the result is right, with 1 executor lost'
}

# roce_address PROVIDER HOST
roce_address() { [[ $1 != roce ]] || echo "-Dverbena.sdp.address=192.0.2.$2"; }

# listens_on HOST PORT
listens_on() { [[ $(on "$1" ss -Hltn "sport = $2") ]]; }

# exists_or_ended FILE JOB
exists_or_ended() { [[ -e $1 ]] || ! kill -0 "$2" 2>/dev/null; }

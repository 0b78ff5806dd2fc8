# shellcheck shell=bash
# Source this from bash after launch.sh, for 'verbena run'. The shell is replaced by the program, so its streams, signals
# and exit status are its own. A JVM starts here only to check options.

# is_run ARGS...: whether they name the command "run" and a program. It sets run_options and run_program.
is_run() {
    local is_named=
    run_options=()
    while (($#)); do
        case $1 in
            -h | --help | -V | --version) return 1 ;;
            --) shift && break ;;
            --provider | --device | --bind | --pcap | --faults | --limits | --guard-skip | --guard-exit) run_options+=("${@:1:2}") && (($# > 1)) && shift ;;
            -*) run_options+=("$1") ;;
            *) if [ "$is_named" ]; then break; elif [ "$1" = run ]; then is_named=yes; else return 1; fi ;;
        esac
        shift
    done
    run_program=("$@")
    [ "$is_named" ] && (($#))
}

# exec_program JARS NATIVE: replaces this shell by the program. The folders hold the jars and the libraries.
exec_program() {
    local folder=$2/linux-$HOSTTYPE jar class_path='' settings line
    if [[ $OSTYPE != linux* || ! -r $folder/libverbena-run.so ]]; then
        echo "verbena: 'verbena run' needs Linux on x86-64 or AArch64, and its library in $folder" >&2
        exit 1
    elif [[ $1$2 == *:* ]]; then
        echo "verbena: 'verbena run' cannot work from a folder whose path has a colon: $2" >&2
        exit 1
    fi
    for jar in "$1"/verbena-{run,core,soft,roce,iwarp,rdma-core}-*.jar; do class_path+=${class_path:+:}$jar; done
    # The JVM leaves the program its signals, its limit of descriptors and its standard output, and leaves no files.
    # It reserves little for classes and code, since ulimit -v counts that.
    local options=("-Djava.class.path=$class_path" --enable-native-access=ALL-UNNAMED -Xrs -XX:-MaxFDLimit
        -XX:+DisplayVMOutputToStderr -Xlog:disable -Xlog:all=warning:stderr -XX:-UsePerfData -XX:+DisableAttachMechanism -Xms16m
        -XX:CompressedClassSpaceSize=32m -XX:ReservedCodeCacheSize=64m
        '-Djava.util.logging.SimpleFormatter.format=verbena: %5$s%6$s%n')
    [[ "${VERBENA_OPTS:-} ${JAVA_TOOL_OPTIONS:-}" =~ -XX:\+Use[[:alnum:]]+GC ]] || options+=(-XX:+UseSerialGC)
    unset "${!VERBENA_RUN_@}"
    if ((${#run_options[@]})) || [ -n "${VERBENA_OPTS:-}" ]; then
        settings=$(VERBENA_OPTS="${VERBENA_OPTS:-} -XX:TieredStopAtLevel=1 -Dverbena.cli.launcher=true" \
            launch "$1" run "${run_options[@]}" -- "${run_program[0]}" </dev/null) || exit
        set -f
        # shellcheck disable=SC2206
        options+=(${VERBENA_OPTS:-})
        while IFS= read -r line; do
            case $line in
                -D*) options+=("$line") ;;
                VERBENA_RUN_*) export "${line?}" ;;
            esac
        done <<<"$settings"
    fi
    if ! type -P -- "${run_program[0]}" >/dev/null && [ ! -e "${run_program[0]}" ]; then
        echo "verbena: cannot find the program '${run_program[0]}'" >&2
        exit 127
    fi
    # The program may change its folder before it starts the JVM.
    [[ $JAVA_HOME == /* ]] || JAVA_HOME=$PWD/$JAVA_HOME
    printf -v VERBENA_RUN_OPTIONS '%s\n' "${options[@]}"
    export VERBENA_RUN_OPTIONS=${VERBENA_RUN_OPTIONS%$'\n'} VERBENA_RUN_JVM=$JAVA_HOME/lib/server/libjvm.so
    # Preloading wins over a program's RPATH. The search path serves dlopen("libibverbs.so"), and a folder with a space,
    # which LD_PRELOAD cannot name.
    local prefix=$folder/libverbena-run libraries
    [[ $folder != *' '* ]] || prefix=${prefix##*/}
    libraries=$prefix.so:$prefix-cm.so${VERBENA_RUN_GUARD:+:$prefix-guard.so}
    export LD_PRELOAD=$libraries${LD_PRELOAD:+:$LD_PRELOAD} LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    # GCC's AddressSanitizer would insist on being the first library, and its leak check would misread the JVM's thread-local storage.
    export LSAN_OPTIONS=intercept_tls_get_addr=0${LSAN_OPTIONS:+:$LSAN_OPTIONS}
    export ASAN_OPTIONS=verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
    if [ -n "$VERBENA_GIVEN_JAVA_HOME" ]; then JAVA_HOME=$VERBENA_GIVEN_JAVA_HOME; else unset JAVA_HOME; fi
    exec -- "${run_program[@]}"
}

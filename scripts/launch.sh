# shellcheck shell=bash
# Source this from bash, once JAVA_HOME is set. VERBENA_OPTS holds extra JVM options.

# launch FOLDER ARGS...: replaces this shell by the verbena command, whose jars are in the folder.
launch() {
    # The serial collector has the cheapest barriers, and no threads to take a core from a polling one.
    local collector=-XX:+UseSerialGC
    if [[ "${VERBENA_OPTS:-} ${JDK_JAVA_OPTIONS:-} ${JAVA_TOOL_OPTIONS:-}" =~ -XX:\+Use[[:alnum:]]+GC ]]; then
        collector=
    fi
    # A run that only prints text is over before the optimising compiler could pay.
    local compiler=
    [[ " ${*:2} " =~ \ (--help|-h|--version|-V)\  ]] && compiler=-XX:TieredStopAtLevel=1
    # The options are split at spaces, and not matched against file names.
    set -f
    # shellcheck disable=SC2086
    exec "$JAVA_HOME/bin/java" $collector $compiler -Xlog:disable -Xlog:all=warning:stderr \
        --enable-native-access=dev.verbena.core,dev.verbena.common,dev.verbena.soft,dev.verbena.rdmacore ${VERBENA_OPTS:-} \
        --module-path "$1" --module dev.verbena.cli/dev.verbena.cli.Main "${@:2}"
}

# shellcheck shell=bash
# Source this from bash. It sets VERBENA_ROOT and JAVA_HOME, and defines ensure_built, ensure_library and run_maven.

VERBENA_ROOT=$(CDPATH='' cd -P -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/find-jdk.sh
. "$VERBENA_ROOT/scripts/find-jdk.sh"

VERBENA_LOCK_SECONDS=900

require_maven() {
    if ! command -v mvn >/dev/null; then
        echo "verbena: building needs Maven 3.8 or later, and mvn is not on PATH;" \
            "get it from https://maven.apache.org or your package manager (maven)" >&2
        return 1
    fi
}

# Runs Maven at the top of the checkout.
run_maven() {
    require_maven && (cd "$VERBENA_ROOT" && exec mvn -B -ntp "$@")
}

# ensure_built MODULE: sees that MODULE/target/lib holds the module's jars, and builds them if they are missing or old.
# It leaves standard input and output alone, and takes a read-only checkout as it is.
ensure_built() {
    local module=$1 target=$VERBENA_ROOT/$1/target
    if [ ! -w "$VERBENA_ROOT" ] || { [ -e "$target" ] && [ ! -w "$target" ]; }; then
        if ! is_whole "$target"; then
            echo "verbena: $module is not built, and $VERBENA_ROOT is read-only;" \
                "run this once as its owner, or in a writable copy" >&2
            return 1
        fi
    elif ! is_current "$target"; then
        require_maven && mkdir -p "$VERBENA_ROOT/target" "$target" || return 1
        # One lock for the checkout, because modules share what they depend on.
        (take_build_lock && { is_current "$target" || build_module "$module" "$target"; }) \
            9>>"$VERBENA_ROOT/target/build.lock" </dev/null >&2
    fi
}

# Sees that this machine's libibverbs is built. A read-only checkout is taken as it is.
ensure_library() {
    local run=$VERBENA_ROOT/run
    local library=$run/target/native/linux-$HOSTTYPE/libverbena-run.so
    if [ -w "$run" ] && { [ ! -e "$library" ] || [ -n "$(find "$run/src/main/c" "$run/build-library" -newer "$library")" ]; }; then
        "$run/build-library" </dev/null >&2
    fi
}

# Prints the folder of the Maven build that a target folder belongs to. The engines have one of their own.
project_of() {
    if [[ $1 == "$VERBENA_ROOT"/interop/engines/* ]]; then echo "$VERBENA_ROOT/interop/engines"; else echo "$VERBENA_ROOT"; fi
}

is_whole() {
    [ -d "$1/lib" ] && [ ! -e "$1/building" ]
}

# Folders count as sources, so that a deleted file is noticed too.
is_current() {
    is_whole "$1" && [ -z "$(cd "$(project_of "$1")" && find . \( -name target -o -name .git \) -prune -o \
        \( -name pom.xml -o -path '*/src/main/*' \) -newer "$1/lib" -print 2>/dev/null)" ]
}

# The kernel drops this lock when its holders die, so none is ever left stale. macOS has Perl, but no flock.
take_build_lock() {
    if command -v flock >/dev/null; then
        flock -w "$VERBENA_LOCK_SECONDS" 9
    else
        perl -e 'alarm shift; flock STDIN, 2 or exit 1' "$VERBENA_LOCK_SECONDS" <&9
    fi || {
        echo "verbena: cannot lock $VERBENA_ROOT/target/build.lock; wait for the other build, or end it"
        return 1
    }
}

build_module() {
    local module=$1 target=$2 log=$2/build.log project
    project=$(project_of "$target")
    echo "verbena: building $module (the first build downloads its libraries)"
    # Old jars are unlinked and not overwritten, because a running JVM may have them open.
    touch "$target/building" && rm -rf "${target:?}/lib" || return 1
    if ! run_maven -q -Dquick -Dmaven.test.skip=true -f "$project" -pl "${module#interop/engines/}" -am package >"$log" 2>&1; then
        head -n 30 "$log"
        echo "verbena: the build of $module failed; all of Maven's output is in $log"
        return 1
    fi
    # The jars date from the start of the build, so that a source which was saved meanwhile is newer.
    touch -c -r "$target/building" "$target/lib" && rm "$target/building"
}

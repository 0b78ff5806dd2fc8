# shellcheck shell=bash
# Source this from bash. It exports JAVA_HOME as a JDK 25 or later, or says how to get one and exits with status 1.
# It tries JAVA_HOME, then every java on PATH, then the folders that installers use.
# A caller that compiles nothing sets VERBENA_JAVA_TOOL=java, and then a runtime without javac will do.

VERBENA_JAVA_RELEASE=25
# shellcheck disable=SC2034
VERBENA_GIVEN_JAVA_HOME=${JAVA_HOME:-}

# Prints the file that a chain of symbolic links ends at. Older macOS has no readlink -f.
follow_links() {
    local path=$1 target
    while [ -L "$path" ]; do
        target=$(readlink "$path")
        case $target in
            /*) path=$target ;;
            *) path=$(dirname "$path")/$target ;;
        esac
    done
    printf '%s\n' "$path"
}

# Reads the version from the release file, which costs no JVM start.
is_recent_jdk() {
    local line
    [ -x "$1/bin/java" ] && [ -x "$1/bin/${VERBENA_JAVA_TOOL:-javac}" ] && [ -r "$1/release" ] || return 1
    while read -r line || [ -n "$line" ]; do
        if [[ $line =~ ^JAVA_VERSION=\"([0-9]+) ]]; then
            [ "${BASH_REMATCH[1]}" -ge "$VERBENA_JAVA_RELEASE" ]
            return
        fi
    done <"$1/release"
    return 1
}

find_jdk() {
    local home java user=${HOME:-/nonexistent}
    if [ -n "${JAVA_HOME:-}" ] && is_recent_jdk "$JAVA_HOME"; then
        return 0
    fi
    while IFS= read -r java; do
        java=$(follow_links "$java")
        if home=$(CDPATH='' cd -P -- "${java%/*}/.." && pwd) && is_recent_jdk "$home"; then
            JAVA_HOME=$home
            return 0
        fi
    done < <(type -aP java)
    for home in /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /usr/local/*jdk* /opt/java/* /opt/*jdk* \
        "${SDKMAN_DIR:-$user/.sdkman}"/candidates/java/* "$user"/.jdks/* \
        "$user"/.asdf/installs/java/* "$user"/.local/share/mise/installs/java/* \
        {,"$user"}/Library/Java/JavaVirtualMachines/*/Contents/Home \
        {/opt/homebrew,/usr/local}/opt/openjdk*/libexec/openjdk.jdk/Contents/Home; do
        if is_recent_jdk "$home"; then
            JAVA_HOME=$home
            return 0
        fi
    done
    return 1
}

if ! find_jdk; then
    echo "verbena: no JDK $VERBENA_JAVA_RELEASE or later is in JAVA_HOME, on PATH or in the usual folders;" \
        "get one from https://adoptium.net or your package manager (openjdk-$VERBENA_JAVA_RELEASE-jdk)," \
        "or point JAVA_HOME at one" >&2
    exit 1
fi
export JAVA_HOME

# Sourced by the other scripts.
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# This must agree with cacheRoot in integration/servers.
if [ -n "${CQLFLOW_CACHE:-}" ]; then
  cache=$CQLFLOW_CACHE
elif [ "$(uname)" = Darwin ]; then
  cache=$HOME/Library/Caches/cqlflow
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/cqlflow
fi
[[ $cache == /* ]] || cache=$PWD/$cache

# cached NAME FILL runs `FILL DIRECTORY` unless $cache/NAME exists, which it does only once FILL has succeeded.
cached() {
  [ ! -d "$cache/$1" ] || return 0
  echo "Fetching $1 (first use only)" >&2
  mkdir -p "$cache"
  (
    partial=$(mktemp -d "$cache/$1.XXXXXX")
    trap 'rm -rf "$partial"' EXIT
    mkdir "$partial/$1"
    "$2" "$partial/$1" >&2
    # The move fails if another run got there first.
    mv "$partial/$1" "$cache/" 2>/dev/null || [ -d "$cache/$1" ]
  )
}
